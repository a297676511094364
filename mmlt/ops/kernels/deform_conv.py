"""Deformable convolution in Triton.

The forward kernel samples and multiplies in one pass, so the columns (nine samples of every channel at every
pixel) never reach memory. The backward kernel reads the same pixels anyway, and rebuilds them.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from mmlt.ops.kernels import count_pixels

_SIZES = ['pixels', 'height', 'width']  # One compiled kernel serves every input size.


@triton.jit
def _point(field: tl.tensor, pixel: tl.tensor, live: tl.tensor, tap: int, height: int, width: int) -> tuple:
    """Where a tap samples: y, x, the index of the pixel above and left of that, and the tap's mask."""
    y = pixel // width % height + (tap // 3 - 1) + tl.load(field + 2 * tap, live, 0.0).to(tl.float32)
    x = pixel % width + (tap % 3 - 1) + tl.load(field + 2 * tap + 1, live, 0.0).to(tl.float32)
    mask = tl.sigmoid(tl.load(field + 18 + tap, live, 0.0).to(tl.float32))
    # Far, infinite and NaN points all move to one place that has no neighbour in the image.
    near = live & (y >= -1) & (y < height) & (x >= -1) & (x < width)
    y, x = tl.where(near, y, -2.0), tl.where(near, x, -2.0)
    index = pixel - pixel % (height * width) + tl.floor(y).to(tl.int32) * width + tl.floor(x).to(tl.int32)
    return y, x, index.to(tl.int64)[:, None], mask


@triton.jit
def _neighbour(y: tl.tensor, x: tl.tensor, height: int, width: int, CORNER: tl.constexpr) -> tuple:
    """One of the four pixels around a point: its step from the first, if it exists, its y and x weights."""
    top, left = tl.floor(y), tl.floor(x)
    row, col = top.to(tl.int32) + CORNER // 2, left.to(tl.int32) + CORNER % 2
    exists = (row >= 0) & (row < height) & (col >= 0) & (col < width)
    along_y = y - top if CORNER // 2 else 1 - (y - top)
    along_x = x - left if CORNER % 2 else 1 - (x - left)
    return CORNER // 2 * tl.cast(width, tl.int64) + CORNER % 2, exists[:, None], along_y, along_x


@triton.jit(do_not_specialize=_SIZES)
def _forward_kernel(
    image: tl.tensor,
    field: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    pixels: int,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    PIXEL_BLOCK: tl.constexpr,
    CHANNEL_BLOCK: tl.constexpr,
    OUTPUT_BLOCK: tl.constexpr,
) -> None:
    pixel = tl.program_id(0) * PIXEL_BLOCK + tl.arange(0, PIXEL_BLOCK)
    output = tl.arange(0, OUTPUT_BLOCK)[None, :]
    if OUTPUTS > OUTPUT_BLOCK:  # Otherwise the masks on `output` are constant, which frees registers.
        output += tl.program_id(1).to(tl.int64) * OUTPUT_BLOCK
    live = pixel < pixels
    fields = field + pixel.to(tl.int64) * 27
    total = tl.zeros((PIXEL_BLOCK, OUTPUT_BLOCK), tl.float32)
    for tap in range(9):
        y, x, index, mask = _point(fields, pixel, live, tap, height, width)
        for first in range(0, CHANNELS, CHANNEL_BLOCK):
            channel = first + tl.arange(0, CHANNEL_BLOCK)
            source, real = index * CHANNELS + channel[None, :], channel < CHANNELS
            column = tl.zeros((PIXEL_BLOCK, CHANNEL_BLOCK), tl.float32)
            for corner in tl.static_range(4):
                step, exists, along_y, along_x = _neighbour(y, x, height, width, corner)
                values = tl.load(image + source + step * CHANNELS, exists & real[None, :], 0.0)
                column += values.to(tl.float32) * (along_y * along_x * mask)[:, None]
            taps = weight + (output * 9 + tap) * CHANNELS + channel[:, None]
            weights = tl.load(taps, real[:, None] & (output < OUTPUTS), 0.0)
            # Three TF32 products are as accurate as one in float32. Half types ignore the setting.
            total = tl.dot(column.to(weights.dtype), weights, total, input_precision='tf32x3')
    total += tl.load(bias + output, output < OUTPUTS, 0.0).to(tl.float32)
    tl.store(out + pixel.to(tl.int64)[:, None] * OUTPUTS + output, total, live[:, None] & (output < OUTPUTS))


@triton.jit(do_not_specialize=_SIZES)
def _backward_kernel(
    image: tl.tensor,
    field: tl.tensor,
    d_columns: tl.tensor,
    columns: tl.tensor,
    d_image: tl.tensor,
    d_field: tl.tensor,
    pixels: int,
    height: int,
    width: int,
    CHANNELS: tl.constexpr,
    PIXEL_BLOCK: tl.constexpr,
    CHANNEL_BLOCK: tl.constexpr,
) -> None:
    pixel = tl.program_id(0) * PIXEL_BLOCK + tl.arange(0, PIXEL_BLOCK)
    live = pixel < pixels
    fields, d_fields = field + pixel.to(tl.int64) * 27, d_field + pixel.to(tl.int64) * 27
    for tap in range(9):
        y, x, index, mask = _point(fields, pixel, live, tap, height, width)
        d_y, d_x, d_mask = tl.zeros_like(y), tl.zeros_like(y), tl.zeros_like(y)
        for first in range(0, CHANNELS, CHANNEL_BLOCK):
            channel = first + tl.arange(0, CHANNEL_BLOCK)[None, :]
            source, real = index * CHANNELS + channel, channel < CHANNELS
            cell = (pixel.to(tl.int64)[:, None] * 9 + tap) * CHANNELS + channel
            d_column = tl.load(d_columns + cell, live[:, None] & real, 0.0).to(tl.float32)
            column = tl.zeros_like(d_column)
            for corner in tl.static_range(4):
                step, exists, along_y, along_x = _neighbour(y, x, height, width, corner)
                values = tl.load(image + source + step * CHANNELS, exists & real, 0.0).to(tl.float32)
                column += values * (along_y * along_x * mask)[:, None]
                d_share = tl.sum(values * d_column, 1)
                d_y += d_share * (along_x if corner // 2 else -along_x)
                d_x += d_share * (along_y if corner % 2 else -along_y)
                d_mask += d_share * along_y * along_x
            tl.store(columns + cell, column, live[:, None] & real)
            for corner in tl.static_range(4):  # A loop of its own, so that no load waits behind an atomic.
                step, exists, along_y, along_x = _neighbour(y, x, height, width, corner)
                d_values = d_column * (along_y * along_x * mask)[:, None]
                tl.atomic_add(d_image + source + step * CHANNELS, d_values, exists & real, sem='relaxed')
        tl.store(d_fields + 2 * tap, d_y * mask, live)
        tl.store(d_fields + 2 * tap + 1, d_x * mask, live)
        tl.store(d_fields + 18 + tap, d_mask * mask * (1 - mask), live)


@torch.library.custom_op('mmlt::deform_conv', mutates_args=())
def deform_conv(image: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve ``image`` (B, H, W, C) with ``weight`` (O, 3, 3, C) of the same type, giving (B, H, W, O).

    ``field`` (B, H, W, 27) holds the offsets and mask logits, and ``bias`` is (O,).
    """
    pixels, (_, height, width, channels), outputs = count_pixels(image), image.shape, len(weight)
    out = _allocate_output(image, field, weight, bias)
    # Small maps take small blocks, to fill the GPU. Float32 takes narrow ones, to fit in shared memory.
    pixel_block = 64 if pixels > 20_000 else 16
    channel_block, widest = (32, 128) if image.dtype == torch.float32 else (64, 256)
    output_block = min(max(triton.next_power_of_2(outputs), 16), widest)
    with torch.cuda.device_of(image):
        _forward_kernel[triton.cdiv(pixels, pixel_block), triton.cdiv(outputs, output_block)](
            *(tensor.contiguous() for tensor in (image, field, weight, bias)),
            *(out, pixels, height, width, channels, outputs, pixel_block, channel_block, output_block),
            num_warps=8 if pixel_block * output_block > 8192 else 4,  # The sums must fit in registers.
            num_stages=1,
        )
    return out


@deform_conv.register_fake
def _allocate_output(image: Tensor, field: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return image.new_empty(*image.shape[:3], weight.shape[0])


@torch.library.custom_op('mmlt::deform_sample_backward', mutates_args=())
def _sample_backward(image: Tensor, field: Tensor, d_columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The columns (B * H * W, 9 * C), the image's gradient in float32, and the field's gradient."""
    pixels, (_, height, width, channels) = count_pixels(image), image.shape
    columns, d_image, d_field = _allocate_gradients(image, field, d_columns)
    channel_block = min(max(triton.next_power_of_2(channels), 16), 512)
    pixel_block = 2048 // channel_block
    with torch.cuda.device_of(image):
        _backward_kernel[(triton.cdiv(pixels, pixel_block),)](
            *(tensor.contiguous() for tensor in (image, field, d_columns)),
            *(columns, d_image, d_field, pixels, height, width, channels, pixel_block, channel_block),
        )
    return columns, d_image, d_field


@_sample_backward.register_fake
def _allocate_gradients(image: Tensor, field: Tensor, d_columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    d_image = image.new_zeros(image.shape, dtype=torch.float32)
    return d_columns.new_empty(d_columns.shape), d_image, field.new_empty(field.shape)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])


def _backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
    image, field, weight = ctx.saved_tensors
    d_out = d_out.flatten(0, 2)
    columns, d_image, d_field = _sample_backward(image, field, d_out @ weight.flatten(1))
    d_weight = (d_out.T @ columns).view(weight.shape)
    return d_image.to(image.dtype), d_field, d_weight, d_out.sum(0, dtype=torch.float32)


deform_conv.register_autograd(_backward, setup_context=_save)
