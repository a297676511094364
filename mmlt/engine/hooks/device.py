"""Says where a run computes, and in which precision."""

import logging

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmlt.engine.distributed import model_of
from mmlt.engine.precision import precision_of
from mmlt.models.mot.base import OnlineTracker
from mmlt.ops.device import describe_device
from mmlt.registry import HOOKS

logger = logging.getLogger(__name__)


@HOOKS.register_module()
class DeviceHook(Hook):
    """Logs the device and the precision, and takes the model off Apple's GPUs.

    MMEngine's runner chooses those by itself, and mmlt's copies and operators are not checked on them.
    """

    priority = 'HIGHEST'

    def before_run(self, runner: Runner) -> None:
        if _device_of(runner).type == 'mps':
            runner.model.to('cpu')

    def before_train(self, runner: Runner) -> None:
        _announce(runner, 'Training', precision_of(runner.optim_wrapper))

    def before_test(self, runner: Runner) -> None:
        is_half = _device_of(runner).type == 'cuda' and isinstance(model_of(runner), OnlineTracker)
        _announce(runner, 'Testing', torch.float16 if is_half else torch.float32)


def _device_of(runner: Runner) -> torch.device:
    return next(runner.model.parameters()).device


def _announce(runner: Runner, work: str, precision: torch.dtype) -> None:
    ranks = f', with {runner.world_size} ranks' if runner.world_size > 1 else ''
    logger.info(f'{work} on {describe_device(_device_of(runner), precision)}{ranks}.')
