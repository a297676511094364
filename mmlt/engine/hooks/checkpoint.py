"""Saves checkpoints that are whole, plain and enough to track, and checks those that are loaded."""

import logging
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.runner import BaseLoop, Runner

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.engine.checkpoint import TRAINING_ONLY, describe_model, fit_weights, plain, summarize
from mmlt.engine.distributed import model_of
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

    A new run moves an earlier run's checkpoints into a sub-folder instead of overwriting them.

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
        if best := getattr(self, 'best_ckpt_path', None):
            # This file gets deleted. Its path came from a checkpoint, which may have been copied here.
            self.best_ckpt_path = next(
                (str(p) for p in folder.glob('best_*.pth') if p.name == Path(best).name), None
            )
        earlier = [*folder.glob(self.filename_tmpl.format('*')), *folder.glob('best_*.pth')]
        if earlier and runner.iter == 0 and is_main_process():
            aside = folder / f'before_{runner.timestamp}'
            aside.mkdir(exist_ok=True)
            for path in {*earlier, *folder.glob('last_checkpoint')}:
                path.rename(aside / path.name)
            logger.warning(
                f"Moved an earlier run's checkpoints to {aside}. --resume would have continued it."
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        known = checkpoint['message_hub']['runtime_info']
        kept = {key: value for key, value in known.items() if key.startswith(('best_', 'keep_ckpt_ids'))}
        checkpoint['message_hub'] = dict(
            log_scalars={}, runtime_info=kept, resumed_keys=dict.fromkeys(kept, True)
        )
        checkpoint['meta'].update(describe_model(runner.cfg.model))
        checkpoint.update(plain(checkpoint))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint.get('meta', {}).pop('config', None)  # Python text, which a resume would execute
        source = runner._load_from or 'The checkpoint'
        model, state = model_of(runner), checkpoint.get('state_dict', checkpoint)
        if not isinstance(runner._train_loop, BaseLoop):
            fit_weights(model, state, source, TRAINING_ONLY)
        elif runner._resume:
            if 'optimizer' not in checkpoint:
                raise MmltError(f'{source} lacks the optimiser, so it cannot be resumed. Use an epoch_N.pth.')
            fit_weights(model, state, source, ())
        elif hasattr(model, 'backbone'):
            but_backbone = tuple(key for key in model.state_dict() if not key.startswith('backbone.'))
            if fresh := fit_weights(model, state, source, but_backbone):
                logger.warning(f'{source} has no weights that fit {summarize(fresh)}, which start afresh.')
