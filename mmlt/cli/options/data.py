"""Options that say which data to read, and how."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmlt.core.formats import ReadOptions


def add_split(parser: argparse.ArgumentParser) -> None:
    """Add ``--split``."""
    parser.add_argument(
        '--split', choices=('all', 'first-half', 'second-half'), default='all', help='frames to use'
    )


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read data."""
    parser.add_argument(
        '--dialect',
        metavar='NAME',
        help='mot15, mot16, mot17, mot20, dancetrack, sportsmot, cvat or visdrone (default: from the files)',
    )
    parser.add_argument(
        '--frame-offset', type=int, default=0, metavar='N', help="add N to the annotations' frame numbers"
    )
    parser.add_argument('--fps', type=float, help='frames a second (default: what the data states)')


def read_options(args: argparse.Namespace) -> 'ReadOptions':
    """The keyword arguments of `find_sequences` that the options of `add_read_options` give."""
    return {'dialect': args.dialect, 'frame_offset': args.frame_offset, 'fps': args.fps}


def add_input_frame_offset(parser: argparse.ArgumentParser) -> None:
    """Add ``--input-frame-offset``, the ``frame_offset`` of `read_results` and `read_detections`."""
    parser.add_argument(
        '--input-frame-offset',
        type=int,
        default=0,
        metavar='N',
        help='add N to the frame numbers of the result or detection files',
    )
