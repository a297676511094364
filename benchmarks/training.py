"""Training through the runner, loader included, beside the same model run as the papers' code runs it."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from benchmarks.eager import make_eager
from benchmarks.harness import Row
from benchmarks.loading import write_footage
from benchmarks.tracking import EAGER, OFFICIAL
from mmlt.apis.config import load_config
from mmlt.apis.runner import train
from mmlt.registry import HOOKS

MODELS = {'FairMOT': ('image', OFFICIAL), 'CSTrack': ('image', EAGER), 'CTracker': ('pair', EAGER)}


class Timed(Exception):
    """Ends a run, with the seconds that its first step took and the mean of the timed ones."""


@HOOKS.register_module()
class Stopwatch(Hook):
    """Times ``steps`` steps after ``warm_up`` others. With ``eager``, it first undoes mmlt's speed-ups."""

    def __init__(self, warm_up: int, steps: int, eager: bool) -> None:
        self.warm_up, self.steps, self.eager = warm_up, steps, eager
        self.ticks: list[float] = []

    def before_train(self, runner: Runner) -> None:
        if self.eager:
            make_eager(runner.model)
        self.ticks.append(time.perf_counter())

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_available() and len(self.ticks) in (1, self.warm_up, self.warm_up + self.steps):
            torch.cuda.synchronize()
        self.ticks.append(time.perf_counter())
        if len(self.ticks) > self.warm_up + self.steps:
            raise Timed(
                self.ticks[1] - self.ticks[0], (self.ticks[-1] - self.ticks[self.warm_up]) / self.steps
            )


def run(
    name: str,
    root: Path,
    options: list[str],
    warm_up: int,
    steps: int,
    eager: bool = False,
    pretrained: bool = False,
) -> float:
    """Seconds a sample or, without timed steps to speak of, seconds for the first step."""
    cfg = load_config(
        name, root, ['train_dataloader.dataset.roots=[.]', 'train_cfg.max_epochs=30', 'hold_out=0', *options]
    )
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    cfg.custom_hooks = [
        *cfg.get('custom_hooks', []),
        dict(type='Stopwatch', warm_up=warm_up, steps=steps, eager=eager),
    ]
    if eager:
        cfg.optim_wrapper.type, cfg.default_hooks.compile.min_iters = 'OptimWrapper', 1e9
    try:
        train(cfg, root.with_name(f'run{os.getpid()}'), pretrained=pretrained)
    except Timed as timed:
        first, later = timed.args
        return later / cfg.train_dataloader.batch_size if warm_up else first
    raise RuntimeError(f'{name} ended before {warm_up + steps} steps.')


def run_on_one_thread(name: str, root: Path) -> float:
    """Seconds a sample for a light config, with the stages frozen that it freezes when it is pretrained.

    A run from random weights freezes nothing, so random ones are saved and given as the pretrained file.
    """
    import timm

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    architecture = load_config(name).model.backbone.name
    weights = root.with_name(f'{architecture}.pth')
    torch.save(timm.create_model(architecture).state_dict(), weights)
    options = [f'model.backbone.pretrained={weights}', 'train_dataloader.num_workers=0']
    return run(name, root, options, warm_up=2, steps=5, pretrained=True)


def write_data(scratch: Path) -> Path:
    """A data root of about the mini set's length, so that the schedule is a real one."""
    root = scratch / 'data'
    if not root.exists():
        scene = write_footage(root / '0', (1920, 1080))
        for copy, path in product(range(1, 120), list(scene.rglob('*.*'))):
            link = root / str(copy) / path.relative_to(scene)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(path)
    return root


def rows(scratch: Path) -> Iterator[Row]:
    small = ['train_dataloader.batch_size=2', 'model.input_size=(544,320)']
    side = partial(run, 'fairmot_mot17', write_data(scratch), small)
    work = 'Training FairMOT DLA-34, 544x320, batch 2, CPU'
    yield Row(work, 'image', partial(side, 1, 3), partial(side, 1, 1, eager=True), OFFICIAL)

    light, resnet = (
        partial(run_on_one_thread, name, write_data(scratch))
        for name in ('fairmot_light', 'ablation/fairmot_resnet_light')
    )
    yield Row(
        'Training fairmot_light from 1080p, one thread', 'sample', light, resnet, 'fairmot_resnet_light'
    )


def gpu_rows(scratch: Path) -> list[Row]:
    """Each model as published. 200 steps outlast the batches that the loader makes while it compiles."""
    rows = []
    for name, (unit, baseline) in MODELS.items():
        side = partial(run, f'{name.lower()}_mot17', write_data(scratch), [])
        ours, theirs = partial(side, 8, 200), partial(side, 3, 8, eager=True)
        rows.append(Row(f'Training {name} as published, GPU', unit, ours, theirs, baseline))
    return rows


def first_steps(scratch: Path) -> list[Callable[[], float]]:
    """Each model's first step, which compiles it into the cache that later runs share."""
    return [partial(run, f'{name.lower()}_mot17', write_data(scratch), [], 0, 1) for name in MODELS]
