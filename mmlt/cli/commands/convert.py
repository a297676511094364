"""Convert an official FairMOT, CenterNet, CSTrack or CTracker checkpoint."""

import argparse
from pathlib import Path

from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('official', type=Path, metavar='OFFICIAL_CHECKPOINT')
    parser.add_argument('out', type=Path, metavar='OUT', help='the checkpoint to write')


def run(args: argparse.Namespace) -> None:
    with lasting_objects():
        from mmlt.apis.convert import convert

    convert(args.official, args.out)
