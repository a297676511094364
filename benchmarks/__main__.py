"""Time mmlt beside its baselines, offline and on generated inputs, and print a Markdown table."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from benchmarks.harness import Measurement, measure

TOPICS = ('training', 'tracking', 'operators', 'loading', 'longtail', 'association', 'scoring', 'startup')


def describe(result: Measurement, unit: str) -> str:
    """One cell: the time a unit and the peak memory."""
    time = f'{result.seconds:.3g} s' if result.seconds >= 1 else f'{result.seconds * 1000:.3g} ms'
    on_gpu = f' + {result.gpu_memory:,.0f} MB GPU' if result.gpu_memory else ''
    return f'{time}/{unit}, {result.memory:,.0f} MB{on_gpu}'


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks', description=__doc__)
    parser.add_argument('--only', nargs='+', choices=TOPICS, default=TOPICS, help='topics to time')
    topics = parser.parse_args().only
    print('| Work | Baseline | Its time, peak memory | mmlt | Ratio |\n|---|---|---|---|---|')
    for topic in topics:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ['MMLT_CACHE'] = str(Path(scratch, 'cache'))
            for row in importlib.import_module(f'benchmarks.{topic}').rows(Path(scratch)):
                theirs = measure(row.baseline) if row.baseline else None
                ours = measure(row.ours)
                before = describe(theirs, row.unit) if theirs else ''
                ratio = f'{theirs.seconds / ours.seconds:.3g}x' if theirs else ''
                cells = row.work, row.baseline_name, before, describe(ours, row.unit), ratio
                print('|', ' | '.join(cells), '|', flush=True)


if __name__ == '__main__':
    main()
