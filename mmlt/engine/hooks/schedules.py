"""The parts of CSTrack's and CTracker's schedules that MMEngine's schedulers cannot express."""

from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.optim import ReduceOnPlateauLR
from mmengine.runner import Runner

from mmlt.registry import HOOKS


@HOOKS.register_module()
class WarmupHook(Hook):
    """Moves SGD's rate and momentum linearly from their starting values to the scheduled ones.

    Weights start at a rate of 0. The scheduled values are put back after each step, so any scheduler may run
    at the same time. Biases need groups of their own, which any ``paramwise_cfg`` gives them.

    Args:
        epochs: The length of the warm-up.
        min_iters: Its least length, in iterations.
        bias_lr: The biases' starting rate.
        momentum: The starting momentum.
    """

    priority = 'HIGHEST'  # so that the log shows the rate in use

    def __init__(
        self, epochs: int = 3, min_iters: int = 1000, bias_lr: float = 0.1, momentum: float = 0.9
    ) -> None:
        self.epochs, self.min_iters, self.bias_lr, self.momentum = epochs, min_iters, bias_lr, momentum
        self._scheduled: list[tuple[dict[str, Any], dict[str, float]]] = []

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        length = max(self.epochs * len(runner.train_dataloader), self.min_iters)
        if runner.iter >= length:
            return
        biases = {id(value) for name, value in runner.model.named_parameters() if name.endswith('bias')}
        for group in runner.optim_wrapper.param_groups:
            starts = {'lr': self.bias_lr * (id(group['params'][0]) in biases), 'momentum': self.momentum}
            scheduled = {key: group[key] for key in starts.keys() & group.keys()}
            self._scheduled.append((group, scheduled))
            for key, value in scheduled.items():
                group[key] = starts[key] + (value - starts[key]) * runner.iter / length

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        while self._scheduled:
            group, scheduled = self._scheduled.pop()
            group.update(scheduled)


@HOOKS.register_module()
class TrainingPlateauHook(Hook):
    """Makes ``ReduceOnPlateauLR`` watch each epoch's mean training loss, instead of a validation score."""

    def before_train_epoch(self, runner: Runner) -> None:
        self._total = torch.zeros(())

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self._total = self._total + outputs['loss'].detach()

    def after_train_epoch(self, runner: Runner) -> None:
        all_reduce(self._total, 'mean')
        for scheduler in runner.param_schedulers:
            if isinstance(scheduler, ReduceOnPlateauLR):
                scheduler.need_val_args = False
                scheduler.step({scheduler.monitor: float(self._total) / len(runner.train_dataloader)})
