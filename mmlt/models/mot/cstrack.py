"""CSTrack (Liang et al., TIP 2022)."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmdet.structures import TrackDataSample
from torch import Tensor

from mmlt.models.mot.joint import JointTracker
from mmlt.models.targets import batch_targets
from mmlt.registry import MODELS


@MODELS.register_module()
class CSTrack(JointTracker):
    """Anchor-based detection and Re-ID, each on its own remix of one feature pyramid.

    The other arguments are those of `JointTracker`.

    Args:
        identity_weight: Weight of the identity loss, where objectness has 1.
        loss_scale: Multiplies every loss. The published rate of SGD suits a sum over 64 images, not a mean.
    """

    takes_appearance_head = True

    def __init__(
        self,
        backbone: dict[str, Any],
        neck: dict[str, Any],
        head: dict[str, Any],
        association: Mapping[str, Any],
        input_size: Sequence[int] | None,
        reid_head: dict[str, Any] | None,
        classes: Sequence[str] = ('pedestrian',),
        suppression: Mapping[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
        identity_weight: float = 0.02,
        loss_scale: float = 64.0,
        appearance_head: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            backbone,
            neck,
            head,
            association,
            input_size,
            reid_head,
            classes,
            suppression,
            data_preprocessor,
            init_cfg,
            appearance_head,
        )
        self.identity_weight, self.loss_scale = identity_weight, loss_scale

    def loss(
        self, inputs: Tensor, data_samples: Sequence[TrackDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """The weighted box, objectness, class and identity losses."""
        features = self.encode(inputs[:, 0])
        targets = batch_targets(data_samples).to(inputs.device)
        maps = self.maps_of(features)
        identity = self.identity_loss(features, targets, self.head.embeddings(maps, targets))
        losses = {**self.head.loss(maps, targets), 'loss_identity': self.identity_weight * identity}
        return {name: self.loss_scale * value for name, value in losses.items()}
