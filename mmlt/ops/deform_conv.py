"""Modulated deformable convolution (DCNv2)."""

import torch
from torch import Tensor, nn
from torchvision.ops import deform_conv2d


class DeformConv(nn.Module):
    """A 3x3 modulated deformable convolution with stride 1, padding 1 and one offset group."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        bound = (9 * in_channels) ** -0.5
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels, 3, 3).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.conv_offset_mask = nn.Conv2d(in_channels, 27, 3, padding=1)
        for parameter in self.conv_offset_mask.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        """Map (B, in_channels, H, W) to (B, out_channels, H, W)."""
        field = self.conv_offset_mask(x)
        return deform_conv2d(
            x, field[:, :18], self.weight, self.bias, padding=1, mask=field[:, 18:].sigmoid()
        )
