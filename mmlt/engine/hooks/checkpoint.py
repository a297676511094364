"""Saves checkpoints that are whole, plain and enough to track, and checks those that are loaded."""

import logging
from pathlib import Path
from typing import Any

from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.runner import BaseLoop, Runner

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.engine.checkpoint import TRAINING_ONLY, describe_model, differences, fit_weights, plain, summarize
from mmlt.engine.distributed import model_of
from mmlt.engine.resume import prepare_resume, resume_state
from mmlt.registry import HOOKS

logger = logging.getLogger(__name__)


@register_backend('mmlt-atomic')
class AtomicBackend(LocalBackend):
    """Local files that appear only once they are complete."""

    def put(self, obj: bytes, filepath: str | Path) -> None:
        with atomic_path(Path(filepath)) as scratch:
            scratch.write_bytes(obj)


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """MMEngine's checkpoint hook, writing mmlt's format.

    At its first save, a new run moves an earlier run's checkpoints into a sub-folder.

    Args:
        max_keep_ckpts: Epochs to keep. The oldest goes before the newest is written, so 1 is taken as 2.
        **kwargs: As for ``CheckpointHook``.
    """

    def __init__(self, max_keep_ckpts: int = 2, **kwargs: Any) -> None:
        keep = 2 if max_keep_ckpts == 1 else max_keep_ckpts
        super().__init__(max_keep_ckpts=keep, backend_args=dict(backend='mmlt-atomic'), **kwargs)

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        folder = Path(self.out_dir)
        bests = {path.name: str(path) for path in folder.glob('best_*.pth')}
        if best := getattr(self, 'best_ckpt_path', None):
            # This file gets deleted. Its path came from a checkpoint, which may have been copied here.
            self.best_ckpt_path = bests.get(Path(best).name)
        found = [*folder.glob(self.filename_tmpl.format('*')), *map(Path, bests.values())]
        self._earlier = set(found) if runner.iter == 0 else set()

    def after_train(self, runner: Runner) -> None:
        super().after_train(runner)
        if best := getattr(self, 'best_ckpt_path', None):
            logger.info(f'Best in validation: {best}')

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self._earlier:
            aside = Path(self.out_dir, f'before_{runner.timestamp}')
            aside.mkdir(exist_ok=True)
            while self._earlier:
                path = self._earlier.pop()
                path.rename(aside / path.name)
            logger.warning(f"Moved an earlier run's checkpoints to {aside}.")
        checkpoint['meta'].update(describe_model(runner.cfg.model))
        checkpoint.update(plain(checkpoint | resume_state(runner, checkpoint)))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        meta = checkpoint.get('meta', {})
        meta.pop('config', None)  # Python text, which a resume would execute
        source = runner._load_from or 'The checkpoint'
        model, state = model_of(runner), checkpoint.get('state_dict', checkpoint)
        changed = differences(meta.get('model', runner.cfg.model), runner.cfg.model)
        listing = ' '.join(f'{key}={value}' for key, value in changed.items())
        if not isinstance(runner._train_loop, BaseLoop):
            if any(key.endswith(('.type', '.name')) for key in changed):
                raise MmltError(f'{source} is another network, with {listing}. Use its own config.')
            if changed:
                logger.warning(f'Unlike this config, {source} was trained with {listing}.')
            fit_weights(model, state, source, TRAINING_ONLY)
        elif runner._resume:
            if changed:
                raise MmltError(
                    f'{source} was trained with {listing}. Resume with the same, or use load_from.'
                )
            fit_weights(model, state, source, ())
            prepare_resume(runner, checkpoint, source)
        elif hasattr(model, 'backbone'):
            but_backbone = tuple(key for key in model.state_dict() if not key.startswith('backbone.'))
            if fresh := fit_weights(model, state, source, but_backbone):
                logger.warning(f'{source} has no weights that fit {summarize(fresh)}, which start afresh.')
