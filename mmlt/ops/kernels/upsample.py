"""Depthwise transposed convolution in Triton.

With kernel 2s, stride s and padding s/2, tap k of input pixel i lands on output pixel i * s - s/2 + k, so
each output takes two taps along each axis.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from mmlt.ops.kernels import count_pixels

_SIZES = ['pixels', 'height', 'width']  # One compiled kernel serves every input size.
_CHANNEL_BLOCK = 64


@triton.jit
def _tile(
    pixels: int, CHANNELS: tl.constexpr, PIXEL_BLOCK: tl.constexpr, CHANNEL_BLOCK: tl.constexpr
) -> tuple:
    """This program's pixels (a column), its channels (a row), and which pairs of them exist."""
    pixel = tl.program_id(0) * PIXEL_BLOCK + tl.arange(0, PIXEL_BLOCK)[:, None]
    channel = tl.program_id(1) * CHANNEL_BLOCK + tl.arange(0, CHANNEL_BLOCK)[None, :]
    return pixel, channel, (pixel < pixels) & (channel < CHANNELS)


@triton.jit(do_not_specialize=_SIZES)
def _forward_kernel(
    image: tl.tensor,
    weight: tl.tensor,
    skip: tl.tensor,
    out: tl.tensor,
    pixels: int,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    SCALE: tl.constexpr,
    PIXEL_BLOCK: tl.constexpr,
    CHANNEL_BLOCK: tl.constexpr,
) -> None:
    """Runs over the output's ``pixels``. ``height`` and ``width`` are the input's."""
    pixel, channel, live = _tile(pixels, CHANNELS, PIXEL_BLOCK, CHANNEL_BLOCK)
    line = pixel // (width * SCALE)
    y, x = line % (height * SCALE) + SCALE // 2, pixel % (width * SCALE) + SCALE // 2
    cell = pixel.to(tl.int64) * CHANNELS + channel
    total = tl.zeros((PIXEL_BLOCK, CHANNEL_BLOCK), tl.float32)
    if skip is not None:
        total += tl.load(skip + cell, live, 0.0).to(tl.float32)
    for corner in tl.static_range(4):
        row, col = y // SCALE - corner // 2, x // SCALE - corner % 2
        exists = live & (row >= 0) & (row < height) & (col >= 0) & (col < width)
        source = (line // (height * SCALE) * height + row) * width + col
        tap = (y - row * SCALE) * 2 * SCALE + x - col * SCALE
        values = tl.load(image + source.to(tl.int64) * CHANNELS + channel, exists, 0.0).to(tl.float32)
        total += values * tl.load(weight + tap * CHANNELS + channel, live, 0.0).to(tl.float32)
    tl.store(out + cell, total, live)


@triton.jit(do_not_specialize=_SIZES)
def _backward_kernel(
    image: tl.tensor,
    weight: tl.tensor,
    d_out: tl.tensor,
    d_image: tl.tensor,
    d_weights: tl.tensor,
    pixels: int,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    SCALE: tl.constexpr,
    PIXEL_BLOCK: tl.constexpr,
    CHANNEL_BLOCK: tl.constexpr,
) -> None:
    """Runs over the input's ``pixels``. Each block of them writes its own share of the weight's gradient."""
    pixel, channel, live = _tile(pixels, CHANNELS, PIXEL_BLOCK, CHANNEL_BLOCK)
    row, col = pixel // width % height, pixel % width
    cell = pixel.to(tl.int64) * CHANNELS + channel
    share = d_weights + tl.program_id(0).to(tl.int64) * (4 * SCALE * SCALE * CHANNELS) + channel
    values = tl.load(image + cell, live, 0.0).to(tl.float32)
    total = tl.zeros_like(values)
    for tap in range(4 * SCALE * SCALE):
        y, x = row * SCALE - SCALE // 2 + tap // (2 * SCALE), col * SCALE - SCALE // 2 + tap % (2 * SCALE)
        exists = live & (y >= 0) & (y < height * SCALE) & (x >= 0) & (x < width * SCALE)
        target = (pixel // (height * width) * height * SCALE + y) * width * SCALE + x
        grad = tl.load(d_out + target.to(tl.int64) * CHANNELS + channel, exists, 0.0).to(tl.float32)
        total += grad * tl.load(weight + tap * CHANNELS + channel, channel < CHANNELS, 0.0).to(tl.float32)
        tl.store(share + tap * CHANNELS, tl.sum(grad * values, 0, keep_dims=True), channel < CHANNELS)
    tl.store(d_image + cell, total, live)


@torch.library.custom_op('mmlt::upsample', mutates_args=())
def upsample(image: Tensor, weight: Tensor, skip: Tensor | None) -> Tensor:
    """Enlarge ``image`` (B, H, W, C) with ``weight`` (2s, 2s, C) and add ``skip`` (B, sH, sW, C)."""
    out = _allocate_output(image, weight, skip)
    pixels, (_, height, width, channels), pixel_block = count_pixels(out), image.shape, 32
    with torch.cuda.device_of(image):
        _forward_kernel[triton.cdiv(pixels, pixel_block), triton.cdiv(channels, _CHANNEL_BLOCK)](
            *(image.contiguous(), weight.contiguous(), None if skip is None else skip.contiguous()),
            *(out, pixels, height, width, channels, len(weight) // 2, pixel_block, _CHANNEL_BLOCK),
        )
    return out


@upsample.register_fake
def _allocate_output(image: Tensor, weight: Tensor, skip: Tensor | None) -> Tensor:
    (batch, height, width, channels), scale = image.shape, weight.shape[0] // 2
    return image.new_empty(batch, height * scale, width * scale, channels)


@torch.library.custom_op('mmlt::upsample_backward', mutates_args=())
def _upsample_backward(image: Tensor, weight: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor]:
    """The image's gradient, and the weight's in float32."""
    pixels, (_, height, width, channels), pixel_block = count_pixels(image), image.shape, 64
    blocks = triton.cdiv(pixels, pixel_block)
    d_image = image.new_empty(image.shape)
    d_weights = weight.new_empty(blocks, *weight.shape, dtype=torch.float32)
    with torch.cuda.device_of(image):
        _backward_kernel[blocks, triton.cdiv(channels, _CHANNEL_BLOCK)](
            *(tensor.contiguous() for tensor in (image, weight, d_out)),
            *(
                d_image,
                d_weights,
                pixels,
                height,
                width,
                channels,
                len(weight) // 2,
                pixel_block,
                _CHANNEL_BLOCK,
            ),
        )
    return d_image, d_weights.sum(0)


@_upsample_backward.register_fake
def _describe_gradients(image: Tensor, weight: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor]:
    return image.new_empty(image.shape), weight.new_empty(weight.shape, dtype=torch.float32)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return *_upsample_backward(*ctx.saved_tensors, d_out), d_out if ctx.needs_input_grad[2] else None


upsample.register_autograd(_backward, setup_context=_save)
