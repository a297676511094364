"""Training and testing on MMEngine's stock runner."""

import contextlib
import io
import logging
import sys
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.runner import Runner

from mmlt.apis.config import check_datasets, preview_sequences, resolve_auto, settings_in
from mmlt.apis.hold_out import hold_out
from mmlt.apis.machine import fit_accumulation, fit_loaders
from mmlt.apis.prepare import prepare
from mmlt.apis.starting_point import drop_pretrained, follow_checkpoint, unfreeze_random_weights
from mmlt.core.errors import MmltError
from mmlt.core.ranks import global_rank, world_size
from mmlt.core.seen import SeenFrames
from mmlt.core.urls import is_url
from mmlt.core.work_folder import newest_checkpoint, resolve_checkpoint, training_in
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.engine.distributed import find_ranks, join_ranks
from mmlt.engine.loading import load_only_data, local_copy
from mmlt.evaluation import MOTMetric
from mmlt.ops.device import choose_device, default_device
from mmlt.registry import RUNNERS

logger = logging.getLogger(__name__)

#: MMEngine's warnings about its own use of its old file interface, and about each frozen or shared weight.
_NOT_FOR_USERS = ('"FileClient" will be deprecated', '"HardDiskBackend" is the alias', 'is skipped since')


def train(
    cfg: Config,
    work_dir: Path | None = None,
    resume: bool | str | Path = False,
    pretrained: bool = True,
    launcher: str | None = None,
    device: str | None = None,
) -> Path:
    """Train a config, after preparing any cut-outs and backgrounds for SVA and DVA.

    Example:
        >>> cfg = load_config('fairmot_custom', data_root='exports')
        >>> checkpoint = train(cfg, Path('runs/mine'))
        >>> scores = test(cfg, checkpoint, Path('runs/mine'))

    Args:
        cfg: The config. It is not changed.
        work_dir: Where logs and checkpoints go. By default the config's, or ``work_dirs/<its name>``.
        resume: A checkpoint or work folder to continue from, or True for the newest in ``work_dir``, if any.
        pretrained: Load the backbone's pretrained weights.
        launcher: MMEngine's launcher. By default torchrun is recognised.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default a GPU, if there is one.

    Returns:
        The last checkpoint.
    """
    cfg, place = _for_this_run(cfg, work_dir, launcher, device)
    folder = Path(cfg.work_dir)
    is_first_rank = global_rank() == 0
    with training_in(folder) if is_first_rank else contextlib.nullcontext(), _working_on(place):
        _choose_start(cfg, resume, pretrained)
        check_datasets(cfg, ['train_dataloader', 'val_dataloader'])
        start = _meta_of(cfg.load_from)
        if cfg.resume:
            follow_checkpoint(cfg, start)
        resolve_auto(cfg)
        hold_out(cfg, SeenFrames.from_meta(start))
        fit_accumulation(cfg, world_size() if cfg.launcher != 'none' else 1)
        prepare(cfg)
        _build_runner(cfg, place).train()
    checkpoint = newest_checkpoint(folder)
    if checkpoint is None and is_main_process():
        raise MmltError(f'Training left no checkpoint in {folder}. Check default_hooks.checkpoint.')
    return checkpoint or folder


def test(
    cfg: Config,
    checkpoint: str | Path,
    work_dir: Path | None = None,
    launcher: str | None = None,
    device: str | None = None,
    include_seen: bool = False,
) -> dict[str, Any]:
    """Track the config's test set, write ``results/`` in the work folder, and score what has ground truth.

    Args:
        cfg: The config. It is not changed.
        checkpoint: A file, a work folder or a URL.
        work_dir: As for `train`.
        launcher: As for `train`.
        device: As for `train`.
        include_seen: Also score frames that the model was trained, selected or tuned on.

    Returns:
        The scores, as `evaluate` gives them. They are empty if no frame could be scored, and on other ranks
        than 0.
    """
    cfg, place = _for_this_run(cfg, work_dir, launcher, device)
    check_datasets(cfg, ['test_dataloader'])
    cfg.load_from, cfg.resume = _checkpoint_to_test(cfg, checkpoint), False
    drop_pretrained(cfg)
    meta = _meta_of(cfg.load_from)
    follow_checkpoint(cfg, meta)
    resolve_auto(cfg, meta.get('model'))
    for settings in settings_in(cfg.test_evaluator):
        if str(settings.get('type')).endswith('MOTMetric'):
            settings.setdefault('out_dir', str(Path(cfg.work_dir, 'results')))
            settings['include_seen'] = include_seen or settings.get('include_seen', False)
    # The checkpoint already holds the averaged weights.
    cfg.custom_hooks = [hook for hook in cfg.get('custom_hooks') or [] if not hook.type.endswith('EMAHook')]
    with _working_on(place):
        runner = _build_runner(cfg, place)
        runner.test()

    metric = next((m for m in runner.test_evaluator.metrics if isinstance(m, MOTMetric)), None)
    if metric is None:
        raise MmltError(f'The config has no MOTMetric. Its own metrics are in the log, in {runner.log_dir}.')
    logger.info(f'Results are in {metric.out_dir}' + (', with submission.zip.' if metric.submission else '.'))
    lacks_ground_truth = any(sequence.annotations is None for sequence in metric.sequences)
    if not (metric.report or lacks_ground_truth or metric.left_out()):
        raise MmltError('The test frames have no tracks to score. Check their annotations, and the split.')
    return (is_main_process() and metric.report) or {}


def _for_this_run(
    cfg: Config, work_dir: Path | None, launcher: str | None, device: str | None
) -> tuple[Config, torch.device]:
    """A copy of the config that fits this machine, and this rank's device."""
    source = Path(cfg.filename or 'config.py')
    folder = Path(work_dir or cfg.get('work_dir') or Path('work_dirs', source.stem)).expanduser()
    # The runner writes the config into the work folder under its name or, without one, under the time.
    cfg = Config(cfg.to_dict(), filename=None if (folder / source.name).exists() else source)
    cfg.work_dir, cfg.launcher = str(folder), find_ranks(launcher)
    place = choose_device(device)
    fit_loaders(cfg, place)
    hooks = cfg.setdefault('default_hooks', {})
    hooks.setdefault('device', dict(type='mmlt.DeviceHook'))
    hooks.setdefault('runtime_info', dict(type='mmlt.LossLoggingHook'))
    return cfg, place


def _choose_start(cfg: Config, resume: bool | str | Path, pretrained: bool) -> None:
    """Set ``load_from`` and ``resume``, and swap each URL that training needs for its download."""
    start, resumes = cfg.get('load_from'), bool(resume or cfg.get('resume'))
    if isinstance(resume, str | Path):
        start = resume
    elif resume or (resumes and not start):
        latest = newest_checkpoint(Path(cfg.work_dir))
        start, resumes = latest or start, latest is not None
        if not resumes:
            logger.info(f'{cfg.work_dir} has no checkpoint to resume.')
    if resumes and Path(start).is_dir():
        start = newest_checkpoint(Path(start)) or start
    cfg.load_from, cfg.resume = _located(start) if start else None, resumes
    if resumes:
        logger.info(f'Resuming from {cfg.load_from}.')

    if start or not pretrained:
        drop_pretrained(cfg)
    if not start:
        unfreeze_random_weights(cfg)
    for settings in settings_in(cfg.model):
        for key in 'checkpoint', 'pretrained':
            if isinstance(settings.get(key), str):
                settings[key] = local_copy(settings[key])


def _checkpoint_to_test(cfg: Config, given: str | Path) -> str:
    """A work folder stands for its best checkpoint, unless the test frames are what chose it."""
    checkpoint = _located(given)
    if Path(given).is_dir():
        selected = SeenFrames.from_meta(_meta_of(checkpoint)).only('selected')
        newest = newest_checkpoint(Path(given))
        if newest and selected.spans and any(map(selected.uses, preview_sequences(cfg, 'test_dataloader'))):
            logger.info(f'The test frames chose that checkpoint, so {newest} is tested instead.')
            return str(newest)
    return checkpoint


def _located(checkpoint: str | Path) -> str:
    location = local_copy(str(checkpoint))
    return location if is_url(location) else str(resolve_checkpoint(location))


def _meta_of(checkpoint: str | None) -> dict[str, Any]:
    return {} if not checkpoint or is_url(checkpoint) else read_checkpoint(checkpoint).get('meta', {})


@contextlib.contextmanager
def _working_on(device: torch.device) -> Iterator[None]:
    """MMEngine takes the first accelerator that it finds, Apple's too, and has no setting for that."""
    index = device.index if device.type == 'cuda' else -1
    with patch('mmengine.device.utils.DEVICE', device.type), torch.cuda.device(index), default_device(device):
        yield


def _build_runner(cfg: Config, device: torch.device) -> Runner:
    """A runner whose full log goes to its file, and only its warnings to the console."""
    join_ranks(cfg.launcher, device)
    cfg.setdefault('experiment_name', f'mmlt_{uuid.uuid4().hex[:8]}')  # loggers are looked up by this name
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        # Any progress bar before this fixes Python's default method, which the config then replaces.
        warnings.filterwarnings('ignore', 'Multi-processing start method')
        runner = RUNNERS.build(cfg) if 'runner_type' in cfg else Runner.from_cfg(cfg)
    load_only_data(runner)
    for handler in runner.logger.handlers:
        if type(handler) is logging.StreamHandler:
            handler.setStream(sys.stderr)
            handler.setLevel(max(handler.level, logging.WARNING))
            handler.addFilter(lambda record: not any(words in str(record.msg) for words in _NOT_FOR_USERS))
    return runner
