"""Mixed precision wherever the hardware gains from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import nn

from mmlt.registry import OPTIM_WRAPPERS


class BFloat16OptimWrapper(OptimWrapper):
    """Runs the forward pass under bfloat16 autocast, which needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with (
            super().optim_context(model),
            torch.autocast(next(model.parameters()).device.type, torch.bfloat16),
        ):
            yield

    def _clip_grad(self) -> None:
        # MMEngine's also logs the norm, and so waits for the device in the middle of a step.
        self.clip_func(
            [p for group in self.optimizer.param_groups for p in group['params']], **self.clip_grad_kwargs
        )


@OPTIM_WRAPPERS.register_module(name='MixedPrecision')
def mixed_precision(**kwargs: Any) -> OptimWrapper:
    """bfloat16 on GPUs and CPUs that have it natively, scaled float16 on older GPUs, and otherwise float32.

    Args:
        **kwargs: As for MMEngine's ``OptimWrapper``.
    """
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return (BFloat16OptimWrapper if native else AmpOptimWrapper)(**kwargs)
    return (BFloat16OptimWrapper if torch.cpu._is_avx512_bf16_supported() else OptimWrapper)(**kwargs)
