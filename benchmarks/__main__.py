"""Time mmlt beside its baselines, on the CPU and on generated inputs, and print a Markdown table."""

import argparse
import compileall
import importlib
import os
import tempfile
from pathlib import Path

import mmlt
from benchmarks.harness import HEADER, format_row, measure_row

TOPICS = (
    'training',
    'tracking',
    'peers',
    'video',
    'detectors',
    'operators',
    'loading',
    'longtail',
    'association',
    'scoring',
    'commands',
    'reading',
    'startup',
)


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks', description=__doc__)
    parser.add_argument('--only', nargs='+', choices=TOPICS, default=TOPICS, help='topics to time')
    parser.add_argument('--ultralytics', metavar='PYTHON', help='of another environment, which has it')
    parser.add_argument('--released', metavar='DIR', help='a checkout of mmlt 0.1; see benchmarks/peers.py')
    args = parser.parse_args()
    for name in 'ultralytics', 'released':  # for `benchmarks.peers`
        if path := getattr(args, name):
            os.environ[f'MMLT_BENCHMARK_{name.upper()}'] = str(Path(path).absolute())
    os.environ['CUDA_VISIBLE_DEVICES'] = '-1'  # `python -m benchmarks.gpu` has the GPU's rows.
    compileall.compile_dir(mmlt.__path__[0], quiet=1)  # as pip has for the baselines, and does for users
    print(HEADER)
    for topic in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ['MMLT_CACHE'] = str(Path(scratch, 'cache'))
            for row in importlib.import_module(f'benchmarks.{topic}').rows(Path(scratch)):
                print(format_row(row, *measure_row(row)), flush=True)


if __name__ == '__main__':
    main()
