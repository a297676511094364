"""Modulated deformable convolution (DCNv2: Zhu et al., 2019, Eq. 1), in the fastest form for each device.

Every form takes ``x`` (B, C, H, W), ``field`` (B, 27, H, W), ``weight`` (O, C, 3, 3) and ``bias`` (O,). For
tap k = 3 * row + column, the field's channel 2k is the offset in y and 2k + 1 the offset in x, in pixels, and
18 + k is the mask's logit. Points outside the image, or not finite, read zero.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mmlt.ops import kernels

_TILE_ELEMENTS = 2**19  # Columns of this size stay in a CPU's cache between sampling and multiplying.


class DeformConv(nn.Module):
    """A 3x3 modulated deformable convolution with stride 1, padding 1 and one offset group.

    It predicts its own offsets and masks, which start at 0 and 0.5. Parameters are named as in DCNv2.
    """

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
        inputs = x, self.conv_offset_mask(x), self.weight, self.bias
        if kernels.can_run(x):
            return by_triton(*inputs)
        if torch.onnx.is_in_onnx_export():
            return by_grid_sample(*inputs)
        if not x.is_cpu:
            return by_torchvision(*inputs)
        if torch.is_grad_enabled():  # The samples are nine times the input, so take them again in backward.
            return checkpoint(by_lookup, *inputs, use_reentrant=False, preserve_rng_state=False)
        return by_lookup(*inputs)


def by_triton(x: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The form for NVIDIA GPUs. It computes in the field's type, which is the one that autocast chose."""
    from mmlt.ops.kernels.deform_conv import deform_conv

    x, field, weight = (tensor.to(field.dtype).permute(0, 2, 3, 1) for tensor in (x, field, weight))
    return deform_conv(x, field, weight, bias).permute(0, 3, 1, 2)


def by_torchvision(x: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The form for GPUs that Triton does not serve, such as the T4. It computes in float32."""
    from torchvision.ops import deform_conv2d

    far = max(x.shape[2:]) + 2  # torchvision would turn an infinite offset into NaN
    offsets = field[:, :18].float().nan_to_num(far).clamp(-far, far)
    mask = field[:, 18:].float().sigmoid()
    return deform_conv2d(x.float(), offsets, weight.float(), bias.float(), padding=1, mask=mask).to(
        field.dtype
    )


def by_lookup(x: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The form for CPUs: an image at a time and, in inference, in tiles that stay in the cache."""
    batch, channels, height, width = x.shape
    training = torch.is_grad_enabled()
    # Autograd would give each tile a gradient as large as the image, so training takes images whole.
    tile = height * width if training else max(_TILE_ELEMENTS // (9 * channels), 256)
    matrix = weight.permute(0, 2, 3, 1).flatten(1)
    multiply = F.linear if training else _linear_by_convolution
    tiles = [
        multiply(columns.to(field.dtype), matrix, bias)
        for image, its_field in zip(x.permute(0, 2, 3, 1), field.split(1), strict=True)
        for columns in _look_up(image, its_field, tile)
    ]
    return torch.cat(tiles).unflatten(0, (batch, height, width)).permute(0, 3, 1, 2)


def by_grid_sample(x: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The form for ONNX: one ``grid_sample`` and one matrix product a tap."""
    height, width = x.shape[2:]
    rows, cols, mask = _points(field)
    grids = torch.stack([(2 * cols + 1) / width - 1, (2 * rows + 1) / height - 1], -1)
    x = x.to(grids.dtype)
    out = bias[:, None]
    for tap, matrix in enumerate(weight.flatten(2).unbind(2)):
        samples = F.grid_sample(x, grids[:, tap], align_corners=False) * mask[:, tap, None]
        out = out + matrix[None] @ samples.flatten(2).to(field.dtype)
    return out.unflatten(2, (height, width)).to(field.dtype)


def _points(field: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each tap's row, column and mask, (B, 9, H, W) in float32 or better, at most a pixel off the image."""
    height, width = field.shape[2:]
    field = field.to(torch.promote_types(field.dtype, torch.float32)).contiguous()
    tap = torch.arange(9, device=field.device)[:, None, None]
    rows = field[:, 0:18:2] + (tap // 3 - 1 + torch.arange(height, device=field.device)[:, None])
    cols = field[:, 1:18:2] + (tap % 3 - 1 + torch.arange(width, device=field.device))
    return _confine(rows, height), _confine(cols, width), field[:, 18:].sigmoid()


def _confine(positions: Tensor, size: int) -> Tensor:
    """Move whatever lies before -1 or beyond ``size``, or is NaN, to ``size``, where it reads only zeros."""
    return torch.where(positions >= -1, positions, size).clamp(max=size)


def _look_up(image: Tensor, field: Tensor, tile: int) -> Iterator[Tensor]:
    """The masked samples of an (H, W, C) image, (tile, 9 * C) at a time.

    A sample is a weighted sum of four pixels, which is what ``embedding_bag`` computes.
    """
    rows, cols, mask = (planes[0].flatten(1) for planes in _points(field))
    top, left = rows.detach().floor(), cols.detach().floor()
    lower, rightward = mask * (rows - top), cols - left
    upper = mask - lower
    upper_right, lower_right = upper * rightward, lower * rightward
    shares = torch.stack([upper - upper_right, upper_right, lower - lower_right, lower_right], 1)

    # With a border of zeros, one pixel before and two after, all four neighbours of every point exist.
    table = F.pad(image.to(mask.dtype), (0, 0, 1, 2, 1, 2)).flatten(0, 1)
    pitch = image.shape[1] + 3
    corners = left.long().add_(top.long(), alpha=pitch)
    steps = torch.tensor([0, 1, pitch, pitch + 1]) + pitch + 1
    for corner, share in zip(corners.split(tile, 1), shares.flatten(0, 1).split(tile, 1), strict=True):
        pixels, weights = corner.T.reshape(-1, 1) + steps, share.T.reshape(-1, 4)
        yield F.embedding_bag(pixels, table, mode='sum', per_sample_weights=weights).view(corner.shape[1], -1)


def _linear_by_convolution(columns: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """``F.linear`` as a 1x9 convolution, which goes to oneDNN. On AMD that is twice as fast as MKL."""
    channels = matrix.shape[1] // 9
    row = columns.view(1, 1, -1, channels).permute(0, 3, 1, 2)
    taps = matrix.view(-1, 1, 9, channels).permute(0, 3, 1, 2)
    return F.conv2d(row, taps, bias, stride=(1, 9))[0, :, 0].T
