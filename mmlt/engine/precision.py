"""Mixed precision wherever the hardware gains from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import nn
from torch.optim import Optimizer

from mmlt.ops.device import has_bfloat16
from mmlt.registry import OPTIM_WRAPPERS


class _ClipsWithoutWaiting(OptimWrapper):
    """MMEngine's clipping also logs the norm, and so waits for the device in the middle of a step."""

    def _clip_grad(self) -> None:
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group['params']]
        self.clip_func(parameters, **self.clip_grad_kwargs)


class Float16OptimWrapper(_ClipsWithoutWaiting, AmpOptimWrapper):
    """Runs the forward pass under float16 autocast, and scales the loss."""


class BFloat16OptimWrapper(_ClipsWithoutWaiting):
    """Runs the forward pass under bfloat16 autocast, which needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with (
            super().optim_context(model),
            torch.autocast(next(model.parameters()).device.type, torch.bfloat16),
        ):
            yield


@OPTIM_WRAPPERS.register_module(name='MixedPrecision')
def mixed_precision(optimizer: Optimizer, **kwargs: Any) -> OptimWrapper:
    """bfloat16 on GPUs and CPUs that have it natively, scaled float16 on older GPUs, and otherwise float32.

    Args:
        optimizer: Its parameters tell the device.
        **kwargs: As for MMEngine's ``OptimWrapper``.
    """
    device = optimizer.param_groups[0]['params'][0].device
    if has_bfloat16(device):
        return BFloat16OptimWrapper(optimizer=optimizer, **kwargs)
    wrapper = Float16OptimWrapper if device.type == 'cuda' else OptimWrapper
    return wrapper(optimizer=optimizer, **kwargs)


def precision_of(wrapper: OptimWrapper) -> torch.dtype:
    """The type that a wrapper runs the forward pass in."""
    if isinstance(wrapper, AmpOptimWrapper):
        return wrapper.cast_dtype or torch.float16
    return torch.bfloat16 if isinstance(wrapper, BFloat16OptimWrapper) else torch.float32
