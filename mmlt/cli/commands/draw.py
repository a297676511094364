"""Draw any tracker's results on their video, with the errors marked where there is ground truth."""

import argparse
from pathlib import Path

from mmlt.cli.options.scoring import add_scoring_options, scoring_options
from mmlt.cli.options.tracking import add_frame_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'source',
        metavar='SOURCE',
        help='a video, a folder of images, a sequence, or a folder searched for them',
    )
    parser.add_argument('results', type=Path, metavar='RESULTS', help='a folder of <name>.txt, or one file')
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='gets <name>.mp4')
    parser.add_argument('--no-errors', dest='errors', action='store_false', help='draw only the tracks')
    add_frame_options(parser)
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.draw import draw

    draw(
        args.source,
        args.results,
        args.out,
        frames=args.frames,
        stride=args.stride,
        errors=args.errors,
        **scoring_options(args),
    )
