"""The neck's operators on FairMOT's largest map (64 channels, 272x152), beside torchvision's and torch's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import deform_conv2d

from benchmarks.harness import Row, seconds
from mmlt.ops.deform_conv import DeformConv
from mmlt.ops.upsample import Upsample

CHANNELS, HEIGHT, WIDTH = 64, 152, 272


class TorchvisionDeformConv(DeformConv):
    """The same layer on torchvision's operator."""

    def forward(self, x: Tensor) -> Tensor:
        field = self.conv_offset_mask(x)
        return deform_conv2d(
            x, field[:, :18], self.weight, self.bias, padding=1, mask=field[:, 18:].sigmoid()
        )


class TorchUpsample(Upsample):
    """The same layer on torch's transposed convolution."""

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        out = F.conv_transpose2d(x, self.weight, None, self.scale, self.scale // 2, groups=x.shape[1])
        return out if skip is None else out + skip


def deform(layer_type: type[DeformConv], device: str, batch: int, train: bool) -> float:
    """Seconds an image through a deformable layer whose offsets are about a pixel."""
    torch.manual_seed(0)
    layer = layer_type(CHANNELS, CHANNELS)
    nn.init.normal_(layer.conv_offset_mask.weight, std=(9 * CHANNELS) ** -0.5)
    return _time(layer, [(batch, CHANNELS, HEIGHT, WIDTH)], device, train)


def upsample(layer_type: type[Upsample], device: str, batch: int, train: bool) -> float:
    """Seconds an image to double a map and add its skip."""
    shapes = [(batch, CHANNELS, HEIGHT // 2, WIDTH // 2), (batch, CHANNELS, HEIGHT, WIDTH)]
    return _time(layer_type(CHANNELS, 2), shapes, device, train)


def _time(layer: nn.Module, shapes: list[tuple[int, int, int, int]], device: str, train: bool) -> float:
    on_gpu = device == 'cuda'
    # torchvision's operator works in the plain layout, so it is spared the conversions.
    layout = torch.contiguous_format if isinstance(layer, TorchvisionDeformConv) else torch.channels_last
    dtype = torch.float16 if on_gpu else torch.float32
    layer.to(device).to(memory_format=layout)
    inputs = [torch.randn(shape).to(device, dtype, memory_format=layout).requires_grad_() for shape in shapes]

    def run(inputs: list[Tensor], times: int) -> None:
        for _ in range(times):
            with torch.set_grad_enabled(train), torch.autocast(device, enabled=on_gpu):
                out = layer(*inputs)
            if train:
                torch.autograd.grad(out, [*inputs, *layer.parameters()], out.detach())
        if on_gpu:
            torch.cuda.synchronize()

    run(inputs if on_gpu else [tensor[:1, :, :16] for tensor in inputs], 1)  # Warm up.
    times = 50 if on_gpu else 1
    return seconds(partial(run, inputs, times)) / (times * shapes[0][0])


def rows(scratch: Path) -> Iterator[Row]:
    """One image and ten. torchvision needs seconds an image to train on a CPU, so training takes one."""
    for batch, train in (1, False), (10, False), (1, True):
        yield _deform_row('cpu', batch, train)


def gpu_rows() -> Iterator[Row]:
    for train in False, True:
        yield _deform_row('cuda', 10, train)
        ours, theirs = (partial(upsample, layer, 'cuda', 10, train) for layer in (Upsample, TorchUpsample))
        yield Row(f'Upsampling, {_work("cuda", 10, train)}', 'image', ours, theirs, 'cuDNN')


def _deform_row(device: str, batch: int, train: bool) -> Row:
    ours, theirs = (
        partial(deform, layer, device, batch, train) for layer in (DeformConv, TorchvisionDeformConv)
    )
    return Row(f'Deformable convolution, {_work(device, batch, train)}', 'image', ours, theirs, 'torchvision')


def _work(device: str, batch: int, train: bool) -> str:
    passes = 'forward and backward' if train else 'forward'
    return f'{passes}, batch {batch}, {"GPU" if device == "cuda" else "CPU"}'
