"""Write before and after pictures, and a clip, of what training sees."""

import argparse
from pathlib import Path

from mmlt.cli.options.config import add_config_options, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', type=Path, help='training config')
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='folder to write in')
    parser.add_argument(
        '--pictures', type=int, default=3, metavar='N', help='pictures of each sequence (default: 3)'
    )
    parser.add_argument(
        '--clip-frames', type=int, default=30, metavar='N', help='frames of each in the clip (default: 30)'
    )
    parser.add_argument('--masks', action='store_true', help="add a panel with the segmenter's masks")
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.config import resolve_auto
    from mmlt.apis.hold_out import hold_out
    from mmlt.apis.preview import preview

    cfg = config_from(args)
    resolve_auto(cfg)
    hold_out(cfg)
    written = preview(cfg, args.out, args.pictures, args.clip_frames, args.masks)
    print(f'Wrote {len(written)} files in {args.out}.')
