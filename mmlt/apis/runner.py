"""Training and testing on MMEngine's stock runner."""

import contextlib
import io
import logging
import os
import sys
import uuid
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.runner import Runner

from mmlt.apis.config import LOADERS, resolve_auto
from mmlt.apis.prepare import prepare
from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.engine.distributed import join_ranks

logger = logging.getLogger(__name__)


def train(
    cfg: Config,
    work_dir: Path | None = None,
    resume: bool = False,
    pretrained: bool = True,
    launcher: str | None = None,
) -> Path:
    """Prepare any assets, then train.

    Args:
        cfg: The config. It is not changed.
        work_dir: Where logs and checkpoints go. By default the config's, or ``work_dirs/<its name>``.
        resume: Continue from the newest checkpoint there, if there is one.
        pretrained: Load the backbone's pretrained weights.
        launcher: MMEngine's launcher. By default torchrun is recognised.

    Returns:
        The last checkpoint.
    """
    cfg = _for_this_machine(cfg, work_dir)
    if resume or (cfg.get('resume') and not cfg.get('load_from')):
        latest = newest_checkpoint(Path(cfg.work_dir))
        cfg.resume, cfg.load_from = bool(latest), str(latest) if latest else cfg.get('load_from')
        logger.info(f'Resuming from {latest}.' if latest else f'{cfg.work_dir} has no checkpoint to resume.')
    if cfg.get('load_from') or not pretrained:
        _drop_pretrained(cfg.model)
    resolve_auto(cfg)
    prepare(cfg)
    _build_runner(cfg, launcher).train()
    checkpoint = newest_checkpoint(Path(cfg.work_dir))
    if checkpoint is None and is_main_process():
        raise MmltError(f'Training left no checkpoint in {cfg.work_dir}. Check default_hooks.checkpoint.')
    return checkpoint or Path(cfg.work_dir)


def test(
    cfg: Config, checkpoint: Path, work_dir: Path | None = None, launcher: str | None = None
) -> dict[str, Any]:
    """Track the config's test set, write ``results/`` in the work folder, and score what has ground truth.

    Returns:
        The report of `mmlt.core.metrics.report`. It is empty without ground truth, and on other ranks than 0.
    """
    cfg = _for_this_machine(cfg, work_dir)
    resolve_auto(cfg, read_checkpoint(checkpoint).get('meta', {}).get('model'))
    cfg.load_from, cfg.resume = str(checkpoint), False
    cfg.test_evaluator.setdefault('out_dir', str(Path(cfg.work_dir, 'results')))
    # The checkpoint already holds the averaged weights.
    cfg.custom_hooks = [hook for hook in cfg.get('custom_hooks') or [] if not hook.type.endswith('EMAHook')]
    runner = _build_runner(cfg, launcher)
    runner.test()
    metric = runner.test_evaluator.metrics[0]
    bare = [sequence.annotations is None for sequence in metric.dataset_meta['sequences']]
    logger.info(f'Results are in {metric.out_dir}' + (', with submission.zip.' if any(bare) else '.'))
    if not (metric.report or any(bare)):
        raise MmltError('The test frames have no tracks to score. Check their annotations, and the split.')
    return (is_main_process() and metric.report) or {}


def newest_checkpoint(work_dir: Path) -> Path | None:
    """The checkpoint that is furthest along, wherever the folder has been moved."""
    found = [path for unit in ('epoch', 'iter') for path in work_dir.glob(f'{unit}_*.pth')]
    steps = {int(step): path for path in found if (step := path.stem.partition('_')[2]).isdigit()}
    return steps[max(steps)] if steps else None


def _for_this_machine(cfg: Config, work_dir: Path | None) -> Config:
    source = Path(cfg.filename or 'config.py')
    folder = Path(work_dir or cfg.get('work_dir') or Path('work_dirs', source.stem))
    # The runner writes the config into the work folder under its name or, without one, under the time.
    cfg = Config(cfg.to_dict(), filename=None if (folder / source.name).exists() else source)
    cfg.work_dir = str(folder)
    on_gpu = torch.cuda.is_available()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1
    cores = max(cores // int(os.environ.get('LOCAL_WORLD_SIZE', 1)), 1)
    for loader in filter(None, map(cfg.get, LOADERS)):
        # On a CPU the network needs nearly all the cores.
        loader.num_workers = min(loader.get('num_workers', 0), cores if on_gpu else cores // 2)
        loader.persistent_workers = loader.get('persistent_workers', True) and loader.num_workers > 0
        loader.setdefault('pin_memory', on_gpu)
    return cfg


def _drop_pretrained(node: Any) -> None:
    if isinstance(node, dict):
        if 'pretrained' in node:
            node['pretrained'] = None
        if isinstance(node.get('init_cfg'), dict) and node['init_cfg'].get('type') == 'Pretrained':
            node['init_cfg'] = None
        for child in node.values():
            _drop_pretrained(child)


def _build_runner(cfg: Config, launcher: str | None) -> Runner:
    """A runner whose full log goes to its file, and only its warnings to the console."""
    cfg.launcher = join_ranks(launcher)
    cfg.setdefault('experiment_name', f'mmlt_{uuid.uuid4().hex[:8]}')  # loggers are looked up by this name
    with contextlib.redirect_stdout(io.StringIO()):
        runner = Runner.from_cfg(cfg)
    for handler in runner.logger.handlers:
        if type(handler) is logging.StreamHandler:
            handler.setStream(sys.stderr)
            handler.setLevel(max(handler.level, logging.WARNING))
            handler.addFilter(lambda record: 'deprecated' not in str(record.msg))  # MMEngine's, about itself
    return runner
