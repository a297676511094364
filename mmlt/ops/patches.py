"""Reading a feature map at a few cells, so that a head need not run on all of it."""

import torch
from torch import Tensor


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
    y, x = rows[:, None, None] + steps[:, None], cols[:, None, None] + steps
    near_y, near_x = y.clamp(0, height - 1), x.clamp(0, width - 1)
    image, pixels = images[:, None, None], features.permute(0, 2, 3, 1)
    if pixels.is_contiguous():  # Unlike indexing, this sums its gradient in a fixed order on a CPU.
        cells = (image * height + near_y) * width + near_x
        patches = pixels.flatten(0, 2).index_select(0, cells.flatten()).unflatten(0, cells.shape)
    else:
        patches = pixels[image, near_y, near_x]
    inside = (y == near_y) & (x == near_x)
    return torch.where(inside[..., None], patches, 0).permute(0, 3, 1, 2)
