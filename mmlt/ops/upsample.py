"""Learnable upsampling by a depthwise transposed convolution."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Upsample(nn.Module):
    """A depthwise transposed convolution with kernel 2s, stride s and padding s/2."""

    def __init__(self, channels: int, scale: int, bilinear_init: bool = True) -> None:
        super().__init__()
        self.scale = scale
        ramp = 1 - (torch.arange(2 * scale) + 0.5 - scale).abs() / scale
        self.weight = nn.Parameter(torch.outer(ramp, ramp).repeat(channels, 1, 1, 1))
        if not bilinear_init:
            nn.init.uniform_(self.weight, -0.5 / scale, 0.5 / scale)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        """Enlarge (B, C, H, W) to (B, C, sH, sW) and add ``skip``."""
        out = F.conv_transpose2d(x, self.weight, None, self.scale, self.scale // 2, groups=x.shape[1])
        return out if skip is None else out + skip
