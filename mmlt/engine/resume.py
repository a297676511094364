"""What a resume needs beyond MMEngine's own.

A checkpoint gives the run's history: its weights, the optimiser's moments and the best score. Every setting,
the learning rate included, comes from the config.
"""

import logging
import math
import warnings
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from mmengine.optim import ReduceOnPlateauParamScheduler
from mmengine.runner import Runner

from mmlt.core.errors import MmltError
from mmlt.engine.distributed import model_of

logger = logging.getLogger(__name__)

#: What a scheduler has learnt in a run, unlike its settings.
_SCHEDULER_HISTORY = (
    '_global_step',
    '_last_value',
    'best',
    'cooldown_counter',
    'last_step',
    'num_bad_epochs',
)


def resume_state(runner: Runner, checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Entries to lay over a checkpoint that is being saved."""
    state: dict[str, Any] = {'message_hub': _bookkeeping(checkpoint['message_hub'])}
    if 'optimizer' in checkpoint:
        parameters = model_of(runner).named_parameters()
        state['accumulated'] = {name: p.grad.cpu() for name, p in parameters if p.grad is not None}
        state['length'] = runner.max_epochs, runner.max_iters
        state['optimizer_type'] = type(runner.optim_wrapper.optimizer).__name__
    return state


def prepare_resume(runner: Runner, checkpoint: dict[str, Any], source: object) -> None:
    """Restore half-accumulated gradients, and rewrite the checkpoint to follow the runner's own schedule."""
    if 'length' not in checkpoint:
        raise MmltError(f'{source} lacks the optimiser, so it cannot be resumed. Use an epoch_N.pth.')
    checkpoint['message_hub'] = _bookkeeping(checkpoint['message_hub'])
    for name, parameter in model_of(runner).named_parameters():
        if name in checkpoint['accumulated']:
            parameter.grad = checkpoint['accumulated'][name].to(parameter.device)

    meta, stored = checkpoint['meta'], checkpoint['optimizer']
    _check_optimizer(runner, checkpoint, source)
    if tuple(checkpoint['length']) != (runner.max_epochs, runner.max_iters):
        logger.warning(
            'The number of epochs or steps has changed. The learning rate follows the new schedule.'
        )
        meta['iter'] = meta['epoch'] * len(runner.train_dataloader) or meta['iter']
    old, new = _first_rate(_groups_of(stored)[-1]), _first_rate(runner.optim_wrapper.param_groups[-1])
    if not math.isclose(old, new):
        logger.warning(f'The base learning rate changes from {old:g} to {new:g}.')

    histories = checkpoint.pop('param_schedulers', [])
    if any(
        isinstance(scheduler, ReduceOnPlateauParamScheduler) for scheduler in runner.param_schedulers or []
    ):
        _continue_schedule(runner, histories, stored)
    else:
        _replay_schedule(runner, meta['epoch'], min(meta['iter'], runner.max_iters))
    kept = {key: stored[key] for key in ('state', 'loss_scaler') if key in stored}
    checkpoint['optimizer'] = runner.optim_wrapper.state_dict() | kept


def _bookkeeping(hub: Mapping[str, Any]) -> dict[str, Any]:
    """The checkpoint hook's part of a message hub. Its logs are Python objects, so they are left out.

    The hook deletes the files that this names. So only numbers and bare file names are let through.
    """
    kept: dict[str, Any] = {}
    for key, value in hub['runtime_info'].items():
        if key.startswith('best_score'):
            kept[key] = float(value)
        elif key.startswith('best_ckpt'):
            kept[key] = PurePath(value).name
        elif key == 'keep_ckpt_ids':
            kept[key] = [int(step) for step in value]
    return dict(log_scalars={}, runtime_info=kept, resumed_keys=dict.fromkeys(kept, True))


def _check_optimizer(runner: Runner, checkpoint: Mapping[str, Any], source: object) -> None:
    optimizer = runner.optim_wrapper.optimizer
    name = type(optimizer).__name__
    stored_groups = checkpoint['optimizer']['param_groups']
    sizes, stored_sizes = (
        [len(g['params']) for g in groups] for groups in (optimizer.param_groups, stored_groups)
    )
    if checkpoint.get('optimizer_type', name) != name or sizes != stored_sizes:
        raise MmltError(
            f'{source} was trained with another optimiser, or other groups of parameters. Resume with the '
            'same, or use load_from.'
        )


def _groups_of(optimizer: Mapping[str, Any]) -> list[dict[str, Any]]:
    """As `OptimWrapper.param_groups`, which adds a group for the base settings if there are several."""
    base = optimizer.get('base_param_settings')
    return [*optimizer['param_groups'], *([base] if base else [])]


def _first_rate(group: Mapping[str, Any]) -> float:
    return group.get('initial_lr', group['lr'])


def _replay_schedule(runner: Runner, epochs: int, iterations: int) -> None:
    """Step the fresh schedulers as far as the run has come, in the order that training would."""
    schedulers, steps = runner.param_schedulers or [], len(runner.train_dataloader)
    with warnings.catch_warnings(action='ignore'):  # that the optimiser has not stepped
        for done in range(1, iterations + 1):
            for scheduler in schedulers:
                if not scheduler.by_epoch:
                    scheduler.step()
            if done % steps == 0 and done // steps <= epochs:
                for scheduler in schedulers:
                    if scheduler.by_epoch:
                        scheduler.step()


def _continue_schedule(runner: Runner, histories: list[dict[str, Any]], stored: Mapping[str, Any]) -> None:
    """A plateau schedule follows the losses, which cannot be replayed. So its drops are carried over."""
    for scheduler, history in zip(runner.param_schedulers, histories, strict=False):
        scheduler.load_state_dict({key: history[key] for key in _SCHEDULER_HISTORY if key in history})
    for group, earlier in zip(runner.optim_wrapper.param_groups, _groups_of(stored), strict=True):
        if _first_rate(earlier):
            group['lr'] = earlier['lr'] * (_first_rate(group) / _first_rate(earlier))
