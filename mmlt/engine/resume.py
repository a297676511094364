"""What a resume needs beyond MMEngine's own."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

from mmengine.runner import Runner

from mmlt.core.errors import MmltError
from mmlt.engine.distributed import model_of

logger = logging.getLogger(__name__)


def resume_state(runner: Runner, checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Entries to lay over a checkpoint. The message hub's logs are Python objects, so they are left out."""
    known = checkpoint['message_hub']['runtime_info']
    kept = {key: value for key, value in known.items() if key.startswith(('best_', 'keep_ckpt_ids'))}
    state: dict[str, Any] = {
        'message_hub': dict(log_scalars={}, runtime_info=kept, resumed_keys=dict.fromkeys(kept, True))
    }
    if 'optimizer' in checkpoint:
        parameters = model_of(runner).named_parameters()
        state['accumulated'] = {name: p.grad.cpu() for name, p in parameters if p.grad is not None}
        state['length'] = runner.max_epochs, runner.max_iters
    return state


def prepare_resume(runner: Runner, checkpoint: dict[str, Any], source: object) -> None:
    """Restore half-accumulated gradients and, if the run's length has changed, refit the schedule to it."""
    if 'length' not in checkpoint:
        raise MmltError(f'{source} lacks the optimiser, so it cannot be resumed. Use an epoch_N.pth.')
    for name, gradient in checkpoint['accumulated'].items():
        parameter = model_of(runner).get_parameter(name)
        parameter.grad = gradient.to(parameter.device)
    if checkpoint['length'] == (runner.max_epochs, runner.max_iters):
        return
    logger.warning(
        'The number of epochs or steps has changed. The learning rate now follows the new schedule.'
    )
    epochs, steps = checkpoint['meta']['epoch'], len(runner.train_dataloader)
    checkpoint['meta']['iter'] = epochs * steps
    schedulers = runner.param_schedulers or []
    if any(getattr(scheduler, 'need_val_args', False) for scheduler in schedulers):
        # A plateau schedule follows the run's history, which cannot be replayed.
        for stored, scheduler in zip(checkpoint['param_schedulers'], schedulers, strict=True):
            stored['end'] = scheduler.end
        return
    with warnings.catch_warnings(action='ignore'):  # that the optimiser has not stepped
        for _ in range(epochs):
            for scheduler in [s for s in schedulers if not s.by_epoch] * steps + [
                s for s in schedulers if s.by_epoch
            ]:
                scheduler.step()
    checkpoint.pop('param_schedulers', None)
    checkpoint['optimizer'] = runner.optim_wrapper.state_dict() | {'state': checkpoint['optimizer']['state']}
