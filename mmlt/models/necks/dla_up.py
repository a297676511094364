"""FairMOT's neck: the upsampling half of Deep Layer Aggregation (Yu et al., 2018)."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from mmlt.ops.deform_conv import DeformConv
from mmlt.ops.upsample import Upsample
from mmlt.registry import MODELS


def _block(in_channels: int, out_channels: int, deformable: bool) -> nn.Sequential:
    conv = (
        DeformConv(in_channels, out_channels)
        if deformable
        else nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
    )
    actf = nn.Sequential(nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))
    return nn.Sequential(OrderedDict(conv=conv, actf=actf))


class _Aggregation(nn.Module):
    """Merges coarser maps, one after another, into a fine one.

    Args:
        width: Channels of the fine map, and of every result.
        in_channels: Channels of each coarser map.
        scales: How many times smaller each coarser map is.
        deformable: Whether the convolutions are deformable.
    """

    def __init__(
        self, width: int, in_channels: Sequence[int], scales: Sequence[int], deformable: bool
    ) -> None:
        super().__init__()
        for step, (channels, scale) in enumerate(zip(in_channels, scales, strict=True), 1):
            self.add_module(f'proj_{step}', _block(channels, width, deformable))
            self.add_module(f'up_{step}', Upsample(width, scale))
            self.add_module(f'node_{step}', _block(width, width, deformable))

    def forward(self, fine: Tensor, coarser: Sequence[Tensor]) -> list[Tensor]:
        """The fine map after each merge."""
        merged = []
        for step, coarse in enumerate(coarser, 1):
            proj, up, node = (getattr(self, f'{part}_{step}') for part in ('proj', 'up', 'node'))
            fine = node(up(proj(coarse), fine))
            merged.append(fine)
        return merged


@MODELS.register_module()
class DLAUp(nn.Module):
    """Aggregates a backbone's stages into one map at the finest stride.

    Parameters have the names that they have in FairMOT's and CenterNet's checkpoints.

    Args:
        in_channels: Channels of each stage, finest first. Each stage is half the size of the one before.
        deformable: Use deformable convolutions, as published. Plain ones are cheaper.
    """

    def __init__(self, in_channels: Sequence[int], deformable: bool = True) -> None:
        super().__init__()
        self.out_channels = in_channels[0]
        self.dla_up = nn.ModuleDict()
        for index, level in enumerate(reversed(range(len(in_channels) - 1))):
            width, coarser = in_channels[level : level + 2]
            merges = index + 1
            self.dla_up[f'ida_{index}'] = _Aggregation(width, [coarser] * merges, [2] * merges, deformable)
        middle = in_channels[1:-1]
        scales = [2**level for level in range(1, len(middle) + 1)]
        self.ida_up = _Aggregation(self.out_channels, middle, scales, deformable)

    def forward(self, stages: Sequence[Tensor]) -> tuple[Tensor]:
        """Map the stages, (B, in_channels[i], H / 2^i, W / 2^i), to (B, out_channels, H, W)."""
        maps = [stages[-1]]
        deepest: list[Tensor] = []
        for stage, aggregate in zip(stages[-2::-1], self.dla_up.values(), strict=True):
            merged = aggregate(stage, maps)
            maps = [stage, *merged]
            deepest.insert(0, merged[-1])
        finest, *coarser = deepest or stages  # One stage has nothing to merge, and two need no second pass.
        return (self.ida_up(finest, coarser)[-1] if coarser else finest,)
