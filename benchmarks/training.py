"""Training through the runner, loader included, beside the same model run as the papers' code runs it."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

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
        self.ticks.append(time.perf_counter())  # logging the loss has waited for the device
        if len(self.ticks) > self.warm_up + self.steps:
            raise Timed(
                self.ticks[1] - self.ticks[0], (self.ticks[-1] - self.ticks[self.warm_up]) / self.steps
            )


def run(name: str, root: Path, options: list[str], warm_up: int, steps: int, eager: bool = False) -> float:
    """Seconds a sample or, without timed steps to speak of, seconds for the first step."""
    cfg = load_config(name, root, ['train_dataloader.dataset.roots=[.]', 'train_cfg.max_epochs=30', *options])
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    cfg.custom_hooks = [
        *cfg.get('custom_hooks', []),
        dict(type='Stopwatch', warm_up=warm_up, steps=steps, eager=eager),
    ]
    if eager:
        cfg.optim_wrapper.type, cfg.default_hooks.compile.min_iters = 'OptimWrapper', 1e9
    try:
        train(cfg, root.with_name(f'run{os.getpid()}'), pretrained=False)
    except Timed as timed:
        first, later = timed.args
        return later / cfg.train_dataloader.batch_size if warm_up else first
    raise RuntimeError(f'{name} ended before {warm_up + steps} steps.')


def rows(scratch: Path) -> Iterator[Row]:
    root = scratch / 'data'
    scene = write_footage(root / '0', (1920, 1080))
    for copy in range(1, 120):  # about the mini set's length, so that the schedule is a real one
        for path in scene.rglob('*.*'):
            link = root / str(copy) / path.relative_to(scene)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(path)

    small = ['train_dataloader.batch_size=2', 'model.input_size=(544,320)']
    sides = (
        partial(run, 'fairmot_mot17', root, small, 1, 3),
        partial(run, 'fairmot_mot17', root, small, 1, 1, True),
    )
    yield Row('Training FairMOT DLA-34, 544x320, batch 2, CPU', 'image', *sides, OFFICIAL)
    if not torch.cuda.is_available():
        return
    # Compiling comes first, while the compiler's cache is still cold.
    os.environ['TORCHINDUCTOR_CACHE_DIR'] = str(scratch / 'inductor')
    yield Row(
        'Training FairMOT DLA-34, the first step, with compiling, GPU',
        'step',
        partial(run, 'fairmot_mot17', root, [], 0, 1),
    )
    for name, unit, baseline in (
        ('FairMOT', 'image', OFFICIAL),
        ('CSTrack', 'image', EAGER),
        ('CTracker', 'pair', EAGER),
    ):
        side = partial(run, f'{name.lower()}_mot17', root, [])
        yield Row(
            f'Training {name} as published, GPU',
            unit,
            partial(side, 8, 48),
            partial(side, 3, 8, True),
            baseline,
        )
