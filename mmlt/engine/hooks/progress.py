"""What a person sees while the runner works."""

import logging
import math
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from mmlt.registry import HOOKS

logger = logging.getLogger(__name__)

_HEADLINE = 'mot/HOTA', 'mot/MOTA', 'mot/IDF1'


@HOOKS.register_module()
class ProgressHook(Hook):
    """A bar for each pass over the data, and a line for each epoch."""

    priority = 'HIGH'

    def _before_epoch(self, runner: Runner, mode: str = 'train') -> None:
        self._bar = tqdm(
            desc=f'epoch {runner.epoch + 1}/{runner.max_epochs}' if mode == 'train' else 'tracking',
            total=len(getattr(runner, f'{mode}_dataloader')),
            unit='batch',
            leave=False,
            disable=None if is_main_process() else True,
        )

    def _after_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None, mode: str = 'train'
    ) -> None:
        if mode == 'train':
            self._bar.set_postfix(loss=_mean(runner, 'loss', batch_idx + 1), refresh=False)
        self._bar.update()

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        self._bar.close()
        shown = {key: value for key, value in (metrics or {}).items() if key in _HEADLINE}
        if shown:
            logger.info('Validation: ' + ', '.join(f'{key[4:]} {value:.2f}' for key, value in shown.items()))

    def _after_epoch(self, runner: Runner, mode: str = 'train') -> None:
        self._bar.close()
        if mode == 'train':
            loader = runner.train_dataloader
            speed = len(loader.dataset) / (len(loader) * _mean(runner, 'time', len(loader)))
            loss = _mean(runner, 'loss', len(loader))
            logger.info(
                f'Epoch {runner.epoch + 1}/{runner.max_epochs}: loss {loss:.3f}, {speed:.1f} samples/s'
            )


def _mean(runner: Runner, name: str, steps: int) -> float:
    """The mean of a training scalar over the latest steps. The first loss may be yet to arrive."""
    history = runner.message_hub.log_scalars.get(f'train/{name}')
    return math.nan if history is None else float(history.mean(steps))
