"""A centre head that learns each box from all the cells around its centre."""

import math

import numpy as np
import torch
from torch import Tensor

from mmlt.core.jit import compiled
from mmlt.models.heads.center import IoUCenterHead, patches_at, peak_focal_loss
from mmlt.models.losses.iou import complete_iou
from mmlt.models.targets import Targets
from mmlt.registry import MODELS

_SPREAD = 0.09  # A Gaussian's standard deviation, as a share of its box's width or height,
_LEAST_SPREAD = 0.5  # and its least, in cells.
_CORE = 0.3  # The cells where a Gaussian is at least this high learn its box.


@compiled()
def draw_ellipses(heatmap: np.ndarray, owners: np.ndarray, peaks: np.ndarray, sizes: np.ndarray) -> None:
    """Draw a Gaussian in the shape of each box. Where they overlap, the highest takes the cell.

    Args:
        heatmap: (B, C, H, W) zeros, changed in place.
        owners: Of the same shape. Each cell that is drawn on gets the index of its box.
        peaks: (M, 4) integer indices into them.
        sizes: (M, 2) widths and heights in cells.
    """
    height, width = heatmap.shape[2:]
    for index in range(len(peaks)):
        image, label, row, column = peaks[index]
        spread_x = max(_SPREAD * sizes[index, 0], _LEAST_SPREAD)
        spread_y = max(_SPREAD * sizes[index, 1], _LEAST_SPREAD)
        reach_x, reach_y = int(3 * spread_x), int(3 * spread_y)
        for y in range(max(row - reach_y, 0), min(row + reach_y + 1, height)):
            for x in range(max(column - reach_x, 0), min(column + reach_x + 1, width)):
                value = math.exp(-(((x - column) / spread_x) ** 2 + ((y - row) / spread_y) ** 2) / 2)
                if value > heatmap[image, label, y, x]:
                    heatmap[image, label, y, x] = value
                    owners[image, label, y, x] = index


@MODELS.register_module()
class GaussianCenterHead(IoUCenterHead):
    """`IoUCenterHead`, trained on Gaussian regions as in TTFNet (Liu et al., AAAI 2020).

    A peak is rarely found at exactly the cell of an object's centre, least of all along a tall person. So the
    heat map's Gaussians take the shape of their boxes, and every cell in a Gaussian's core learns the box.
    Each object still has the same weight. Tracking is that of `IoUCenterHead`, and so are the arguments.
    """

    def loss(self, features: Tensor, targets: Targets) -> tuple[dict[str, Tensor], Tensor]:
        logits = self.hm(features)
        boxes, _, peaks = self._on_the_map(targets, features)
        heatmap = torch.zeros(logits.shape, pin_memory=features.is_cuda)
        owners = torch.empty(logits.shape, dtype=torch.int64)
        draw_ellipses(heatmap.numpy(), owners.numpy(), peaks.numpy(), (boxes[:, 2:] - boxes[:, :2]).numpy())

        in_core = heatmap >= _CORE
        cells, owners, heights = in_core.nonzero(), owners[in_core], heatmap[in_core]
        weights = heights / torch.zeros(len(boxes)).index_add(0, owners, heights)[owners]

        on_host = heatmap, peaks, cells, boxes[owners], weights
        heatmap, peaks, cells, boxes, weights = (t.to(features.device, non_blocking=True) for t in on_host)
        found = self._boxes(patches_at(features, cells), cells[:, 2:].flip(1))
        box_loss = (weights * (1 - complete_iou(found, boxes))).sum() / max(len(peaks), 1)
        losses = {'heatmap': peak_focal_loss(logits, heatmap), 'box': 3 * box_loss}
        return losses, self.id.at(patches_at(features, peaks))
