"""Learnable upsampling by a depthwise transposed convolution."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.ops import kernels


class Upsample(nn.Module):
    """A depthwise transposed convolution with kernel 2s, stride s, padding s/2 and no bias.

    Args:
        channels: Channels of the input and of the output.
        scale: The factor s, an even number.
        bilinear_init: Start as bilinear interpolation. Otherwise start as ``nn.ConvTranspose2d`` does.
    """

    def __init__(self, channels: int, scale: int, bilinear_init: bool = True) -> None:
        super().__init__()
        if scale < 2 or scale % 2:
            raise MmltError(f'Cannot upsample by {scale}. Use an even scale, such as 2 or 4.')
        self.scale = scale
        ramp = 1 - (torch.arange(2 * scale) + 0.5 - scale).abs() / scale
        self.weight = nn.Parameter(torch.outer(ramp, ramp).repeat(channels, 1, 1, 1))
        if not bilinear_init:
            nn.init.uniform_(self.weight, -0.5 / scale, 0.5 / scale)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        """Enlarge (B, C, H, W) to (B, C, sH, sW) and add ``skip``, of that shape. The result has x's type."""
        channels = self.weight.shape[0]
        shape = x.shape[0], channels, x.shape[2] * self.scale, x.shape[3] * self.scale
        if x.shape[1] != channels or (skip is not None and skip.shape != shape):
            raise MmltError(
                f'Upsampling {channels} channels by {self.scale} does not fit a map of {tuple(x.shape)} and '
                "its skip. Check the neck's channels, and that the input's sides are multiples of 32."
            )
        if kernels.can_run(x):
            from mmlt.ops.kernels.upsample import upsample

            taps = self.weight[:, 0].permute(1, 2, 0).to(x.dtype, memory_format=torch.contiguous_format)
            skip = None if skip is None else skip.permute(0, 2, 3, 1)
            return upsample(x.permute(0, 2, 3, 1), taps, skip).permute(0, 3, 1, 2)
        # On a CPU this convolution trains ten times slower in bfloat16 than in float32.
        with torch.autocast('cpu', enabled=False):
            out = F.conv_transpose2d(
                x.to(self.weight.dtype), self.weight, None, self.scale, self.scale // 2, groups=channels
            )
        return (out if skip is None else out + skip).to(x.dtype)
