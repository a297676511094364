"""Triton kernels for NVIDIA GPUs. Only the submodules need Triton: ask ``can_run`` before importing one.

The kernels take (B, H, W, C) tensors. They count pixels in 32 bits and elements in 64.
"""

import functools
import logging

import torch
from torch import Tensor

from mmlt.core.errors import MmltError

MAX_PIXELS = 2**30


def can_run(x: Tensor) -> bool:
    """Whether the kernels serve this tensor's device and type."""
    return (
        x.is_cuda
        and x.dtype != torch.float64
        and not torch.onnx.is_in_onnx_export()
        and _is_supported(x.device.index)
    )


def count_pixels(x: Tensor) -> int:
    """B * H * W of a (B, H, W, C) tensor, which must be few enough to index."""
    pixels = x.shape[:3].numel()
    if pixels > MAX_PIXELS:
        raise MmltError(
            f'A batch of feature maps has {pixels:,} pixels and the GPU kernels take {MAX_PIXELS:,}. '
            'Lower the batch size or the input size.'
        )
    return pixels


@torch.compiler.assume_constant_result
def _is_supported(device: int) -> bool:
    """Ampere or later, with a Triton that works."""
    return (
        torch.version.hip is None and torch.cuda.get_device_capability(device) >= (8, 0) and _triton_works()
    )


@functools.cache
def _triton_works() -> bool:
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # Builds Triton's launcher, which takes a C compiler.
    except Exception as error:
        logging.getLogger(__name__).warning('Using slower operators, as Triton does not work: %s', error)
        return False
    return True
