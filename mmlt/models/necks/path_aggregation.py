"""The path aggregation network (Liu et al., 2018) of CSTrack's detector."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.models.backbones.csp import CSPBlock, conv_block


class PathAggregation(nn.Module):
    """Mixes three maps from coarse to fine, and back.

    Args:
        in_channels: Channels of the maps at strides 8, 16 and 32.
        width: Channels of the finest output. The others have two and four times as many.
        depth: Bottlenecks in each block.
    """

    def __init__(self, in_channels: Sequence[int], width: int, depth: int) -> None:
        super().__init__()
        c3, c4, c5 = in_channels
        self.out_channels = (width, 2 * width, 4 * width)
        self.lateral5 = conv_block(c5, 2 * width)
        self.merge4 = CSPBlock(2 * width + c4, 2 * width, depth)
        self.lateral4 = conv_block(2 * width, width)
        self.out3 = CSPBlock(width + c3, width, depth)
        self.down3 = conv_block(width, width, 3, 2)
        self.out4 = CSPBlock(2 * width, 2 * width, depth)
        self.down4 = conv_block(2 * width, 2 * width, 3, 2)
        self.out5 = CSPBlock(4 * width, 4 * width, depth)

    def forward(self, stages: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Map the stages, (B, in_channels[i], h, w), to (B, out_channels[i], h, w)."""
        c3, c4, c5 = stages
        lateral5 = self.lateral5(c5)
        lateral4 = self.lateral4(self.merge4(torch.cat([F.interpolate(lateral5, scale_factor=2), c4], 1)))
        p3 = self.out3(torch.cat([F.interpolate(lateral4, scale_factor=2), c3], 1))
        p4 = self.out4(torch.cat([self.down3(p3), lateral4], 1))
        p5 = self.out5(torch.cat([self.down4(p4), lateral5], 1))
        return p3, p4, p5
