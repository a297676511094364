"""A neck that is cheap enough to train on a CPU."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmlt.registry import MODELS


@MODELS.register_module()
class TopDownNeck(nn.Module):
    """Merges stages from coarse to fine, each twice the size of the last, into one map.

    Args:
        in_channels: The stages' widths, finest first.
        out_channels: The width of the result, and of every step towards it.
    """

    def __init__(self, in_channels: Sequence[int], out_channels: int = 64) -> None:
        super().__init__()
        norm = dict(type='BN')
        self.out_channels = out_channels
        self.laterals = nn.ModuleList(ConvModule(c, out_channels, 1, norm_cfg=norm) for c in in_channels)
        self.merges = nn.ModuleList(
            ConvModule(out_channels, out_channels, 3, padding=1, norm_cfg=norm) for _ in in_channels[1:]
        )

    def forward(self, stages: Sequence[Tensor]) -> tuple[Tensor]:
        """The map at the finest stage's stride."""
        *finer, merged = (lateral(stage) for lateral, stage in zip(self.laterals, stages, strict=True))
        for merge, fine in zip(self.merges, reversed(finer), strict=True):
            merged = merge(fine + F.interpolate(merged, scale_factor=2.0))
        return (merged,)
