"""CSTrack's backbone, made of cross-stage partial blocks (Wang et al., 2020), which its neck also uses."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.registry import MODELS


def conv_block(in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    """CSTrack's convolution, BatchNorm and leaky ReLU. The output is ``stride`` times smaller."""
    return nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, bias=False),
            bn=nn.BatchNorm2d(out_channels, eps=1e-3, momentum=0.03),
            act=nn.LeakyReLU(0.1, inplace=True),
        )
    )


class _Bottleneck(nn.Module):
    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.mix = conv_block(channels, channels)
        self.spread = conv_block(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        out = self.spread(self.mix(x))
        return x + out if self.residual else out


class CSPBlock(nn.Module):
    """Joins a deep path of ``depth`` bottlenecks and a shallow one, each half as wide as the output.

    The published block normalises after joining. BatchNorm treats channels apart, so normalising each path
    is the same, and lets it be folded into the convolutions.
    """

    def __init__(self, in_channels: int, out_channels: int, depth: int, residual: bool = False) -> None:
        super().__init__()
        half = out_channels // 2
        self.enter = conv_block(in_channels, half)
        self.bottlenecks = nn.Sequential(*(_Bottleneck(half, residual) for _ in range(depth)))
        self.leave = conv_block(half, half)
        self.bypass = conv_block(in_channels, half)
        self.join = conv_block(2 * half, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Map (B, in_channels, H, W) to (B, out_channels, H, W)."""
        deep = self.leave(self.bottlenecks(self.enter(x)))
        return self.join(torch.cat([deep, self.bypass(x)], 1))


class _PyramidPooling(nn.Module):
    """Joins a map with its maxima over 5, 9 and 13 cells, which are one, two and three passes of 5."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv_block(channels, channels // 2)
        self.join = conv_block(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, 1, 2))
        return self.join(torch.cat(maps, 1))


@MODELS.register_module()
class CSPBackbone(nn.Module):
    """Gives maps at strides 8, 16 and 32.

    The published stem stacks the four pixel phases and applies a 3x3 convolution. That is one 6x6
    convolution of stride 2, which is used here.

    Args:
        width: Channels of the stem. Each of the four stages doubles them.
        depths: Bottlenecks in each stage.
    """

    #: Its many layers can amplify bfloat16's rounding until boxes change, so a CPU tracks in float32.
    bears_bfloat16 = False

    def __init__(self, width: int = 64, depths: Sequence[int] = (3, 9, 9, 3)) -> None:
        super().__init__()
        self.out_channels = (4 * width, 8 * width, 16 * width)
        self.stem = conv_block(3, width, 6, 2)
        self.stages = nn.ModuleList()
        for stage, depth in enumerate(depths, 1):
            channels, last = width << stage, stage == len(depths)
            layers = OrderedDict[str, nn.Module](down=conv_block(channels // 2, channels, 3, 2))
            if last:
                layers['pool'] = _PyramidPooling(channels)
            layers['block'] = CSPBlock(channels, channels, depth, residual=not last)
            self.stages.append(nn.Sequential(layers))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Map (B, 3, H, W) to the last three stages, finest first."""
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return tuple(maps[-3:])
