"""Options that say which data to read, and how."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmlt.core.formats import ReadOptions


def add_split(parser: argparse.ArgumentParser) -> None:
    """Add ``--split``."""
    parser.add_argument(
        '--split',
        default='all',
        metavar='PART',
        help='frames to use: all, first-half, second-half, or fractions such as 0:0.8 (default: all)',
    )


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read data."""
    parser.add_argument(
        '--dialect',
        metavar='NAME',
        help='the rules to read and score by, such as mot15, mot17, mot20 or cvat (default: from the files)',
    )
    parser.add_argument(
        '--frame-offset', type=int, default=0, metavar='N', help="add N to the annotations' frame numbers"
    )
    parser.add_argument('--fps', type=float, help='frames a second (default: what the data states)')
    parser.add_argument(
        '--class-map',
        type=_class_pairs,
        action='extend',
        nargs='+',
        metavar='OLD=NEW',
        help='rename classes of the data, the model and the results, as in person=pedestrian; a result '
        "file's class numbers count as names",
    )
    parser.add_argument(
        '--frame-step', type=int, metavar='N', help="gt.txt counts every Nth frame of the sequence's video"
    )
    parser.add_argument(
        '--image-order',
        choices=('number', 'natural', 'text'),
        help="gt.txt's frames are the numbers in the images' names, or their places with img2 before img10 "
        '(natural) or after it (text)',
    )


def read_options(args: argparse.Namespace) -> 'ReadOptions':
    """The keyword arguments of `find_sequences` that the options of `add_read_options` give."""
    return {
        'dialect': args.dialect,
        'frame_offset': args.frame_offset,
        'fps': args.fps,
        'class_map': {old: new for pairs in args.class_map or () for old, new in pairs.items()},
        'frame_step': args.frame_step,
        'image_order': args.image_order,
    }


def _class_pairs(text: str) -> dict[str, str]:
    """One ``OLD=NEW``, or several with commas between them."""
    pairs = {}
    for pair in text.split(',') if text.count('=') > 1 else [text]:
        old, _, new = map(str.strip, pair.partition('='))
        if not old or not new:
            raise argparse.ArgumentTypeError(f'{pair!r} is not OLD=NEW, as in person=pedestrian')
        pairs[old] = new
    return pairs


def add_input_frame_offset(parser: argparse.ArgumentParser) -> None:
    """Add ``--input-frame-offset``, the ``frame_offset`` of `read_results` and `read_detections`."""
    parser.add_argument(
        '--input-frame-offset',
        type=_frame_offset,
        default=0,
        metavar='N',
        help='add N to the frame numbers of the result or detection files; "split" if their frame 1 is the '
        'first of the split, or "bytetrack" if it is the first of the validation half of ByteTrack and mmdet',
    )


def _frame_offset(text: str) -> int | str:
    try:
        return text if text in ('split', 'bytetrack') else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f'{text!r} is not a whole number, split or bytetrack') from None
