"""FairMOT (Zhang et al., IJCV 2021)."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.structures import TrackDataSample
from torch import Tensor, nn

from mmlt.models.mot.joint import JointTracker
from mmlt.models.targets import Targets, batch_targets
from mmlt.registry import MODELS


@MODELS.register_module()
class FairMOT(JointTracker):
    """Centre-point detection and Re-ID on one stride-4 map, balanced by learnt uncertainties.

    The arguments are those of `JointTracker`.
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
        self.log_variances = nn.Parameter(torch.tensor([-1.85, -1.05]))  # of detection, of identity

    def loss(
        self, inputs: Tensor, data_samples: Sequence[TrackDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """The weighted total as ``loss_total``, and its unweighted parts for the log."""
        return self.loss_of(self.encode(inputs[:, 0]), batch_targets(data_samples))

    def loss_of(self, features: Sequence[Tensor], targets: Targets) -> dict[str, Tensor]:
        """`loss`, from what `encode` returned and the targets on the host."""
        parts, embeddings = self.head.loss(features[0], targets)
        identity = self.identity_loss(features, targets.to(embeddings.device), embeddings)
        tasks = torch.stack([torch.stack(list(parts.values())).sum(), identity])
        total = (torch.exp(-self.log_variances) * tasks + self.log_variances).mean()
        return {'loss_total': total, 'identity': identity, **parts}
