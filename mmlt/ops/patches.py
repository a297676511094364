"""Reading a feature map at a few cells, so that a head need not run on all of it."""

import torch
from torch import Tensor


def gather_cells(maps: Tensor, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Grids of cells from (B, C, H, W) maps. Channels-last maps are read without a copy.

    Args:
        maps: In any memory format.
        images: (M,) integer index of each grid's image.
        rows: (M, R) integer rows of each grid, all inside the map.
        columns: (M, S) its columns, likewise.

    Returns:
        (M, R, S, C).
    """
    channels, height, width = maps.shape[1:]
    cells = (images[:, None, None] * height + rows[:, :, None]) * width + columns[:, None, :]
    # Unlike indexing, this sums its gradient in a fixed order on a CPU.
    values = maps.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, cells.flatten())
    return values.view(-1, rows.shape[1], columns.shape[1], channels)


def gather_patches(features: Tensor, images: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    """The 3x3 neighbourhoods of M cells, as a convolution with padding 1 sees them.

    Args:
        features: (B, C, H, W), in any memory format.
        images: (M,) integer index of each cell's image.
        rows: (M,) integer row of each cell.
        cols: (M,) integer column of each cell.

    Returns:
        (M, C, 3, 3), zero outside the map.
    """
    height, width = features.shape[2:]
    steps = torch.arange(-1, 2, device=features.device)
    y, x = rows[:, None] + steps, cols[:, None] + steps
    near_y, near_x = y.clamp(0, height - 1), x.clamp(0, width - 1)
    patches = gather_cells(features, images, near_y, near_x)
    inside = (y == near_y)[:, :, None] & (x == near_x)[:, None, :]
    return torch.where(inside[..., None], patches, 0).permute(0, 3, 1, 2)
