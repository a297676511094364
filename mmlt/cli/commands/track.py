"""Track sequences, a video, a folder of images, a camera or a stream."""

import argparse
from pathlib import Path

from mmlt.cli.options.data import add_read_options, add_split
from mmlt.cli.options.tracking import add_association, association_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, metavar='CHECKPOINT', help='or a file from mmlt export')
    parser.add_argument('source', metavar='SOURCE', help='a path, a camera index or a stream URL')
    parser.add_argument(
        '--out', type=Path, required=True, metavar='DIR', help='gets <name>.txt for each video'
    )
    add_split(parser)
    add_association(parser)
    parser.add_argument('--video', action='store_true', help='also draw the tracks on <name>.mp4')
    parser.add_argument('--device', help='such as cpu or cuda:1 (default: a GPU if there is one)')
    add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.track import track

    track(
        args.checkpoint,
        args.source,
        args.out,
        split=args.split,
        association=association_from(args),
        offline=args.offline,
        video=args.video,
        fps=args.fps,
        device=args.device,
        dialect=args.dialect,
        frame_offset=args.frame_offset,
    )
