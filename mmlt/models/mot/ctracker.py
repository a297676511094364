"""Chained-Tracker (Peng et al., ECCV 2020)."""

from collections.abc import Sequence
from typing import Any

from mmdet.structures import TrackDataSample
from torch import Tensor

from mmlt.core.errors import MmltError
from mmlt.models.mot.base import OnlineTracker
from mmlt.models.targets import batch_targets
from mmlt.registry import MODELS


@MODELS.register_module()
class CTracker(OnlineTracker):
    """Finds each object's boxes in two adjacent frames at once, so that overlapping pairs form a chain."""

    paired = True

    def decode(
        self, features: Sequence[Tensor], following: Sequence[Tensor] | None = None
    ) -> dict[str, Tensor]:
        """The best anchors' box pairs. Without ``following``, each frame is paired with itself."""
        return self.head.decode(features, following or features)

    def loss(
        self, inputs: Tensor, data_samples: Sequence[TrackDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """The classification, paired regression and ID verification losses of (N, 2, 3, H, W) pairs."""
        if inputs.shape[1] != 2:
            raise MmltError('CTracker trains on pairs of frames. Set train_dataloader.dataset.pair_gap=3.')
        levels = [level.unflatten(0, (-1, 2)).unbind(1) for level in self.encode(inputs.flatten(0, 1))]
        targets = (batch_targets(data_samples, frame).to(inputs.device) for frame in range(2))
        return self.head.loss(*zip(*levels, strict=True), *targets)
