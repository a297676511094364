"""Finding the flat border that a letterbox or a warp leaves around a picture, and moving the picture."""

import torch
from torch import Tensor

from mmlt.ops.patches import gather_cells


def find_picture(images: Tensor) -> tuple[Tensor, Tensor]:
    """The part of each (B, C, H, W) image that is within its border. A blank image is all picture.

    The border is found from the pixels, because an export is given nothing else. A picture's own edge
    counts as border only where whole rows or columns have one colour, and those hold no object.

    Returns:
        The (B, 2) x and y of its top-left corner and its (B, 2) width and height, as fractions of the whole.
    """
    left, width = _span((images.amax(2) > images.amin(2)).any(1))
    top, height = _span((images.amax(3) > images.amin(3)).any(1))
    return torch.stack([left, top], 1), torch.stack([width, height], 1)


def rolled(maps: Tensor, corner: Tensor) -> Tensor:
    """(B, C, h, w) maps, each rolled by whole cells to bring a (B, 2) ``corner``, in fractions, to (0, 0)."""
    batch, _, height, width = maps.shape
    images, rows, columns = (torch.arange(count, device=maps.device) for count in (batch, height, width))
    columns = (columns + (corner[:, :1] * width).round().long() + width) % width
    rows = (rows + (corner[:, 1:] * height).round().long() + height) % height
    return gather_cells(maps, images, rows, columns).permute(0, 3, 1, 2)


def top_left_mask(images: Tensor, size: Tensor) -> Tensor:
    """(B, H, W), which is 1 in a top-left part of each image whose (B, 2) ``size`` is given in fractions."""
    height, width = images.shape[2:]
    x = (torch.arange(width, device=images.device) + 0.5) / width
    y = (torch.arange(height, device=images.device)[:, None] + 0.5) / height
    return ((x < size[:, 0, None, None]) & (y < size[:, 1, None, None])).float()


def _span(varies: Tensor) -> tuple[Tensor, Tensor]:
    """The (B,) start and length, as fractions, of what lies from the first to the last of (B, N) flags."""
    count = varies.shape[1]
    places = torch.arange(count, device=varies.device).float()
    start = torch.where(varies, places, count).amin(1)
    stop = torch.where(varies, places + 1, 0).amax(1)
    is_blank = stop <= start
    return torch.where(is_blank, 0, start / count), torch.where(is_blank, 1, (stop - start) / count)
