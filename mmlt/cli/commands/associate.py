"""Turn detection files into tracks, with no model and no need for images."""

import argparse
from pathlib import Path

from mmlt.cli.options.data import add_input_frame_offset, add_read_options, add_split
from mmlt.cli.options.tracking import add_association, association_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, metavar='DATA', help='a sequence, or a folder of sequences')
    parser.add_argument(
        'detections', type=Path, metavar='DETECTIONS', help='a folder of <sequence>.txt, one file, or an .npz'
    )
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='gets <sequence>.txt')
    add_split(parser)
    add_association(parser)
    add_read_options(parser)
    add_input_frame_offset(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.associate import associate

    associate(
        args.data,
        args.detections,
        args.out,
        split=args.split,
        association=association_from(args),
        offline=args.offline,
        dialect=args.dialect,
        frame_offset=args.frame_offset,
        input_frame_offset=args.input_frame_offset,
    )
