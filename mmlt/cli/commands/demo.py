"""Train on a generated scene, track it, score it and write a video."""

import argparse
from pathlib import Path

from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--out', type=Path, default=Path('mmlt-demo'), metavar='DIR', help='default: mmlt-demo'
    )


def run(args: argparse.Namespace) -> None:
    with lasting_objects():
        from mmlt.apis.demo.walkthrough import demo
        from mmlt.core.metrics import format_report

    print(format_report(demo(args.out)))
