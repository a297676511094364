"""How one row of the table is described and measured."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

HEADER = '| Work | Baseline | Its time, peak memory | mmlt | Ratio |\n|---|---|---|---|---|'
_BRIEF = 2  # seconds, in which other work on the machine does not average out
_BRIEF_RUNS = 3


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
    """Seconds a unit, the peak memory of the process and of its GPU in MB, and the seconds of the run."""

    seconds: float
    memory: float
    gpu_memory: float
    duration: float


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_mmlt(*arguments: str | Path) -> float:
    """The wall time of a whole command, with the start of Python."""
    command = [sys.executable, '-m', 'mmlt', *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def measure(side: Callable[[], float], timeout: float | None = None) -> Measurement:
    """Run one side of a row in a fresh process, which is killed after ``timeout`` seconds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        process = pool.submit(os.getpid).result()
        try:
            return pool.submit(_measure_here, side).result(timeout)
        except TimeoutError:
            os.kill(process, signal.SIGKILL)
            raise


def measure_row(row: Row) -> tuple[Measurement | None, Measurement]:
    """The baseline's measurement and mmlt's. If either is brief, each is the best of a few runs, in turns."""
    sides = [row.baseline, row.ours] if row.baseline else [row.ours]
    rounds = [[measure(side) for side in sides]]
    if any(result.duration < _BRIEF for result in rounds[0]):
        rounds += [[measure(side) for side in sides] for _ in range(_BRIEF_RUNS - 1)]
    best = [min(results, key=attrgetter('seconds')) for results in zip(*rounds, strict=True)]
    return best[0] if row.baseline else None, best[-1]


def format_row(row: Row, theirs: Measurement | None, ours: Measurement) -> str:
    """One line of the table that `HEADER` begins."""
    before = _cell(theirs, row.unit) if theirs else ''
    ratio = f'{theirs.seconds / ours.seconds:.3g}x' if theirs else ''
    return f'| {" | ".join([row.work, row.baseline_name, before, _cell(ours, row.unit), ratio])} |'


def _cell(result: Measurement, unit: str) -> str:
    taken = f'{result.seconds:.3g} s' if result.seconds >= 0.999 else f'{result.seconds * 1000:.3g} ms'
    on_gpu = f' + {result.gpu_memory:,.0f} MB GPU' if result.gpu_memory else ''
    return f'{taken}/{unit}, {result.memory:,.0f} MB{on_gpu}'


def _measure_here(side: Callable[[], float]) -> Measurement:
    start = time.perf_counter()
    taken = side()
    duration = time.perf_counter() - start
    # The kernel's own count starts afresh in this process, unlike getrusage's, but some sandboxes lack it.
    stated = Path('/proc/self/status').read_text().partition('VmHWM:')[2].split()
    peak = stated[0] if stated else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_of_commands = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    torch = sys.modules.get('torch')
    on_gpu = torch.cuda.max_memory_allocated() if torch and torch.cuda.is_initialized() else 0
    return Measurement(taken, max(int(peak), peak_of_commands) / 1024, on_gpu / 2**20, duration)
