"""CSTrack's scale-aware attention network (SAAN), which merges the identity maps of all scales."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmlt.models.backbones.csp import conv_block
from mmlt.ops.upsample import Upsample


class _SpatialGate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = conv_block(channels, channels // 4)
        self.score = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        summary = torch.stack([reduced.mean(1), reduced.amax(1)], 1)
        return x * (1 + self.score(summary).sigmoid())


class _ChannelGate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            nn.Conv1d(1, 1, 3, padding=1, bias=False),
            nn.LayerNorm(channels),
            nn.LeakyReLU(0.3),
            nn.Linear(channels, channels, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        logits = self.score(x.mean((2, 3))[:, None]) + self.score(x.amax((2, 3))[:, None])
        return x * (1 + logits.sigmoid()[:, 0, :, None, None])


class ScaleAwareAttention(nn.Module):
    """Brings each scale to the finest, weights places within each and then channels across all.

    Args:
        in_channels: Channels of each map, finest first. Each map is half the size of the one before.
        width: Channels of each scale inside, and of the output.
    """

    def __init__(self, in_channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList()
        for level, channels in enumerate(in_channels):
            layers = OrderedDict[str, nn.Module](
                project=conv_block(channels, width, 3),
                up=Upsample(width, 2**level, bilinear_init=False) if level else nn.Identity(),
                gate=_SpatialGate(width),
            )
            self.scales.append(nn.Sequential(layers))
        self.gate = _ChannelGate(len(in_channels) * width)
        self.join = conv_block(len(in_channels) * width, width, 3)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """Map (B, in_channels[i], H / 2^i, W / 2^i) to (B, width, H, W)."""
        stacked = torch.cat([scale(x) for scale, x in zip(self.scales, maps, strict=True)], 1)
        return self.join(self.gate(stacked))
