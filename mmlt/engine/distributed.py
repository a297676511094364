"""Several ranks, on GPUs or on CPUs."""

import os
import warnings
from typing import Any

import torch
from mmengine.dist import broadcast, is_distributed
from mmengine.hooks import Hook
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmlt.registry import HOOKS, MODEL_WRAPPERS


def join_ranks(launcher: str | None = None) -> str:
    """The runner's launcher: ``pytorch`` under torchrun with several ranks, unless one is named.

    MMEngine's launchers assume a GPU, so without one this starts a gloo group first.
    """
    if launcher in (None, 'pytorch'):
        launcher = 'pytorch' if int(os.environ.get('WORLD_SIZE', 1)) > 1 else 'none'
    if launcher == 'pytorch' and not torch.cuda.is_available() and not is_distributed():
        torch.distributed.init_process_group('gloo')
    return launcher


def model_of(runner: Runner) -> Any:
    """The runner's model, without its wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@MODEL_WRAPPERS.register_module()
class AnyDeviceDataParallel(MMDistributedDataParallel):
    """MMEngine's wrapper, less its assumption that the model is on a GPU."""

    def __init__(self, module: nn.Module, device_ids: list[int], **kwargs: Any) -> None:
        # A 1x1 kernel has the same layout either way, though its strides are written differently.
        warnings.filterwarnings('ignore', 'Grad strides do not match bucket view strides')
        super().__init__(
            module, device_ids=device_ids if next(module.parameters()).is_cuda else None, **kwargs
        )


@HOOKS.register_module()
class ShareBuffersHook(Hook):
    """Validates on every rank with the BatchNorm statistics that the checkpoint holds, which are rank 0's."""

    priority = 'BELOW_NORMAL'  # after weight averaging has swapped its weights in

    def before_val_epoch(self, runner: Runner) -> None:
        for buffer in runner.model.buffers():
            broadcast(buffer)
