"""What each chained anchor of CTracker should predict for a pair of frames."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmlt.models.losses.iou import iou
from mmlt.models.targets import Targets

_CLAIMED = 2.0  # Above every IoU and every threshold.


class ChainedTargets(NamedTuple):
    """Targets for the N anchors of each of B pairs.

    Attributes:
        positive: (B, N), whether the anchor has an object in the first frame.
        counted: (B, N), whether it enters the classification loss.
        labels: (B, N), the object's class.
        same: (B, N), whether the anchor has one identity in both frames.
        verified: (B, N), whether it enters the verification loss.
        boxes: (B, N, 2, 4), the object in both frames.
        present: (B, N, 2), which of those boxes are to be learnt.
    """

    positive: Tensor
    counted: Tensor
    labels: Tensor
    same: Tensor
    verified: Tensor
    boxes: Tensor
    present: Tensor


def assign_pairs(
    anchors: Tensor, first: Targets, second: Targets, batch: int, negative_iou: float, positive_iou: float
) -> ChainedTargets:
    """Assign anchors, (N, 4), to the objects of both frames. A pair with an empty first frame is left out."""
    first, second = _with_blank(first), _with_blank(second)
    overlap, row = _best_boxes(anchors, first, batch)
    next_overlap, next_row = _best_boxes(anchors, second, batch)
    occupied = (row > 0).any(1, keepdim=True)
    positive = overlap >= positive_iou

    identity, next_identity = first.identities[row], second.identities[next_row]
    background = overlap.minimum(next_overlap) < negative_iou
    decided = (overlap.maximum(next_overlap) >= positive_iou) & (identity >= 0) & (next_identity >= 0)

    partner = _partners(first, second, batch)[row]
    return ChainedTargets(
        positive=positive,
        counted=occupied & (positive | (overlap < negative_iou)),
        labels=first.labels[row],
        same=~background & decided & (identity == next_identity),
        verified=occupied & (background | decided),
        boxes=torch.stack([first.boxes[row], second.boxes[partner]], 2),
        present=torch.stack([positive, positive & (partner > 0)], 2),
    )


def _with_blank(targets: Targets) -> Targets:
    """Put an empty box without identity in row 0, which then stands for no object."""
    return Targets(
        boxes=F.pad(targets.boxes, (0, 0, 1, 0)),
        labels=F.pad(targets.labels, (1, 0)),
        identities=F.pad(targets.identities, (1, 0), value=-1),
        images=F.pad(targets.images, (1, 0)),
    )


def _best_boxes(anchors: Tensor, targets: Targets, batch: int) -> tuple[Tensor, Tensor]:
    """Each anchor's highest IoU in each image, and that box's row, both (B, N).

    A box claims the anchor that it overlaps most. The later row wins a tie.
    """
    overlaps = iou(targets.boxes[:, None], anchors)
    highest, favourite = overlaps.max(1, keepdim=True)
    overlaps.scatter_(1, favourite, _CLAIMED * (highest > 0))
    images = targets.images[:, None].expand_as(overlaps)
    best = overlaps.new_zeros(batch, len(anchors)).scatter_reduce_(0, images, overlaps, 'amax')
    rows = torch.arange(len(overlaps), dtype=torch.int32, device=anchors.device)[:, None]
    rows = rows * ((overlaps == best[targets.images]) & (overlaps > 0))
    return best, rows.new_zeros(best.shape).scatter_reduce_(0, images, rows, 'amax').long()


def _partners(first: Targets, second: Targets, batch: int) -> Tensor:
    """For each row of ``first``, the row of ``second`` with its identity in its pair, or 0."""
    keys, order = (second.identities * batch + second.images).sort()
    wanted = first.identities * batch + first.images
    place = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)
    return order[place] * ((keys[place] == wanted) & (first.identities >= 0))
