"""Fit the anchors of CTracker or CSTrack to a data set."""

import argparse
from pathlib import Path

from mmlt.cli.options.data import add_read_options, add_split, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, metavar='DATA', help='a sequence, or a folder of sequences')
    add_split(parser)
    parser.add_argument(
        '--count',
        type=int,
        default=5,
        metavar='K',
        help='anchors to fit: 5 for CTracker (default), 9 for CSTrack',
    )
    parser.add_argument(
        '--input-size',
        type=int,
        nargs=2,
        metavar=('WIDTH', 'HEIGHT'),
        help="the model's input size (default: the frames' own)",
    )
    add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.anchors import box_sizes, fit_anchors, format_anchors
    from mmlt.core.formats import find_sequences

    sequences = find_sequences(args.data, args.split, **read_options(args))
    print(format_anchors(fit_anchors(box_sizes(sequences, args.input_size), args.count)))
