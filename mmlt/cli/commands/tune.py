"""Search for the association settings that score best on annotated data. Those given by --set stay fixed."""

import argparse
from pathlib import Path

from mmlt.cli.options.data import add_input_frame_offset, add_read_options, add_split
from mmlt.cli.options.tracking import add_association, association_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, metavar='DATA', help='sequences with ground truth')
    parser.add_argument(
        'source',
        type=Path,
        metavar='SOURCE',
        help='a checkpoint, an ONNX file, or detections as for associate',
    )
    add_split(parser)
    add_association(parser)
    parser.add_argument('--metric', default='HOTA', help='HOTA (default), IDF1 or MOTA')
    parser.add_argument('--trials', type=int, default=100, metavar='N', help='at most N runs (default: 100)')
    parser.add_argument('--device', help='where a checkpoint runs (default: a GPU if there is one)')
    add_read_options(parser)
    add_input_frame_offset(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.tune import tune

    found = tune(
        args.data,
        args.source,
        split=args.split,
        association=association_from(args),
        offline=args.offline,
        metric=args.metric,
        trials=args.trials,
        device=args.device,
        dialect=args.dialect,
        frame_offset=args.frame_offset,
        input_frame_offset=args.input_frame_offset,
    )
    print(
        f'{args.metric} went from {found.before:.2f} to {found.after:.2f} on the frames that were searched.'
    )
    print(f'\nFor track and associate:\n  {found.as_options()}{" --offline" * args.offline}')
    print(f'\nFor a config:\n  {found.as_config()}')
