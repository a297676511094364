"""Mixed precision wherever the hardware gains from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import nn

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
def mixed_precision(**kwargs: Any) -> OptimWrapper:
    """bfloat16 on GPUs and CPUs that have it natively, scaled float16 on older GPUs, and otherwise float32.

    Args:
        **kwargs: As for MMEngine's ``OptimWrapper``.
    """
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return (BFloat16OptimWrapper if native else Float16OptimWrapper)(**kwargs)
    return (BFloat16OptimWrapper if torch.cpu._is_avx512_bf16_supported() else OptimWrapper)(**kwargs)
