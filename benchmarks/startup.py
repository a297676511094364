"""What users wait for before any work starts."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, seconds
from benchmarks.scoring import write_sequence


def show_help() -> float:
    command = partial(
        subprocess.run, [sys.executable, '-m', 'mmlt', '--help'], check=True, capture_output=True
    )
    return min(seconds(command) for _ in range(3))


def open_dataset(root: Path) -> float:
    from mmlt.datasets import MOTDataset

    return seconds(lambda: MOTDataset('.', [], str(root)).identity_counts())


def rows(scratch: Path) -> Iterator[Row]:
    yield Row('`mmlt --help`', 'call', show_help)
    write_sequence(scratch, scratch / 'results', 'crowd', frames=3000, boxes=145, scored=0.85)
    for copies, size in (3, '1.3'), (30, '13'):
        for copy in range(copies):
            (scratch / size / f'{copy}' / 'gt').mkdir(parents=True)
            (scratch / size / f'{copy}' / 'gt' / 'gt.txt').hardlink_to(scratch / 'crowd' / 'gt' / 'gt.txt')
        yield Row(
            f'Opening {size} million boxes for training', 'data set', partial(open_dataset, scratch / size)
        )
