"""Reference operators, and the comparison that every form of ours must pass."""

import torch
import torch.nn.functional as F
from torchvision.ops import deform_conv2d

# Batch, channels, outputs, height, width.
SHAPES = [(2, 5, 3, 7, 9), (1, 1, 1, 1, 1), (1, 70, 17, 3, 1), (3, 16, 130, 1, 2)]
FAR = [1e4, -1e4, 2.0**31, -(2.0**32), 3e38, float('inf'), -float('inf'), float('nan')]


def deform_conv(x, field, weight, bias):
    return deform_conv2d(x, field[:, :18], weight, bias, padding=1, mask=field[:, 18:].sigmoid())


def upsample(x, weight, skip=None):
    scale = weight.shape[-1] // 2
    out = F.conv_transpose2d(x, weight, stride=scale, padding=scale // 2, groups=len(weight))
    return out if skip is None else out + skip


def deform_inputs(batch, channels, outputs, height, width):
    torch.manual_seed(0)
    shapes = (
        (batch, channels, height, width),
        (batch, 27, height, width),
        (outputs, channels, 3, 3),
        (outputs,),
    )
    return [torch.randn(shape) for shape in shapes]


def with_gradients(function, inputs):
    """The output, then each input's gradient under a fixed random weighting of it."""
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    out = function(*inputs)
    weighting = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return out.detach(), *torch.autograd.grad(out, inputs, weighting)


def assert_near(actual, expected, tolerance=1e-4):
    """Every tensor agrees to a share of its largest value."""
    for got, want in zip(actual, expected, strict=True):
        torch.testing.assert_close(
            got.to(want), want, rtol=0, atol=tolerance * max(want.abs().max().item(), 0.1)
        )


def check_far_offsets(form, device='cpu'):
    """Wild offsets act as those that merely leave the image."""
    x, field, weight, bias = deform_inputs(2, 4, 3, 4, 8)
    wild = torch.rand(field.shape) < 0.2
    wild[:, 18:] = False
    far = torch.where(wild, torch.tensor(FAR), field)
    expected = with_gradients(deform_conv, (x, field.masked_fill(wild, 50), weight, bias))
    assert_near(with_gradients(form, [t.to(device) for t in (x, far, weight, bias)]), expected)
