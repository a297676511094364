"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmengine.config import Config


def add_split(parser: argparse.ArgumentParser) -> None:
    """Add ``--split``."""
    parser.add_argument(
        '--split', choices=('all', 'first-half', 'second-half'), default='all', help='frames to use'
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that adjust a config. The command declares ``config`` itself."""
    parser.add_argument(
        '--data-root', type=Path, metavar='DIR', help='folder that holds MOT17/ and so on (default: data)'
    )
    parser.add_argument(
        '--cfg-options', nargs='+', action='extend', default=[], metavar='KEY=VALUE', help='config overrides'
    )


def config_from(args: argparse.Namespace) -> 'Config':
    """The config that ``args.config`` and the options of `add_config_options` describe."""
    from mmlt.apis.config import load_config

    return load_config(args.config, data_root=args.data_root, options=args.cfg_options)


def add_dialect(parser: argparse.ArgumentParser) -> None:
    """Add ``--dialect`` and ``--frame-offset``, the arguments of `find_sequences` of those names."""
    parser.add_argument(
        '--dialect',
        metavar='NAME',
        help='mot15, mot16, mot17, mot20, dancetrack, sportsmot, cvat or visdrone (default: from the files)',
    )
    parser.add_argument(
        '--frame-offset', type=int, default=0, metavar='N', help="add N to the annotations' frame numbers"
    )


def add_input_frame_offset(parser: argparse.ArgumentParser) -> None:
    """Add ``--input-frame-offset``, the ``frame_offset`` of `read_results` and `read_detections`."""
    parser.add_argument(
        '--input-frame-offset',
        type=int,
        default=0,
        metavar='N',
        help='add N to the frame numbers of the result or detection files',
    )
