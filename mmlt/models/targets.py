"""A batch's ground truth as flat tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.structures import TrackDataSample
from torch import Tensor


class Targets(NamedTuple):
    """Every box of a batch, image by image.

    Attributes:
        boxes: (M, 4) in input pixels.
        labels: (M,) class indices.
        identities: (M,) dense identities; -1 means none.
        images: (M,) the index of each box's image in the batch.
    """

    boxes: Tensor
    labels: Tensor
    identities: Tensor
    images: Tensor

    def to(self, device: torch.device) -> 'Targets':
        """Copy to a device without waiting for it."""
        return Targets(*(column.to(device, non_blocking=True) for column in self))


def batch_targets(data_samples: Sequence[TrackDataSample], frame: int = 0) -> Targets:
    """Join one frame of each sample. The result is on the host, where its shapes are free to read."""
    truths = [sample[frame].gt_instances for sample in data_samples]
    return Targets(
        torch.cat([truth.bboxes for truth in truths]),
        torch.cat([truth.labels for truth in truths]),
        torch.cat([truth.instances_ids for truth in truths]),
        torch.repeat_interleave(torch.tensor([len(truth) for truth in truths])),
    )
