"""How one row of the table is described and measured."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One piece of work, done by a baseline and by mmlt.

    Each side is a picklable callable. It runs in a fresh process, sets itself up, and returns the seconds
    that one ``unit`` of the work took.
    """

    work: str
    unit: str
    ours: Callable[[], float]
    baseline: Callable[[], float] | None = None
    baseline_name: str = ''


@dataclass(frozen=True)
class Measurement:
    """Seconds a unit, and the peak memory of the process and of its GPU in MB."""

    seconds: float
    memory: float
    gpu_memory: float


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(side: Callable[[], float]) -> Measurement:
    """Run one side of a row in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(_measure_here, side).result()


def _measure_here(side: Callable[[], float]) -> Measurement:
    import sys

    taken = side()
    peak = Path('/proc/self/status').read_text().partition('VmHWM:')[2].split()[0]
    torch = sys.modules.get('torch')
    on_gpu = torch.cuda.max_memory_allocated() if torch and torch.cuda.is_initialized() else 0
    return Measurement(taken, int(peak) / 1024, on_gpu / 2**20)
