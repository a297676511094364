"""The cells of a feature pyramid as one list: level by level, finest first, and row by row."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor


def flatten_cells(maps: Sequence[Tensor]) -> Tensor:
    """Join maps, each (B, C, h, w), into (B, cells, C)."""
    return torch.cat([level.flatten(2).mT for level in maps], 1)


def pick(rows: Tensor, index: Tensor) -> Tensor:
    """Take (B, K, C) from (B, N, C) at the indices (B, K)."""
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[-1]))


def locate(index: Tensor, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The level, (...), and the column and row, (..., 2), of cells numbered as in `flatten_cells`."""
    level, width = torch.zeros_like(index), torch.full_like(index, maps[0].shape[-1])
    for passed, (finer, coarser) in enumerate(pairwise(maps)):
        cells = finer.shape[-2] * finer.shape[-1]
        beyond = (level == passed) & (index >= cells)
        level = level + beyond.long()
        index = torch.where(beyond, index - cells, index)
        width = torch.where(beyond, coarser.shape[-1], width)
    return level, torch.stack([index % width, index // width], -1)


def corners(centres: Tensor, sizes: Tensor) -> Tensor:
    """Boxes, (..., 4) xyxy, from their centres and sizes, (..., 2)."""
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of `corners`."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
