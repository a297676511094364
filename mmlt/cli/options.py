"""Options that several commands share."""

import argparse
import json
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


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``train`` and ``test``."""
    add_config_options(parser)
    parser.add_argument('--work-dir', type=Path, metavar='DIR', help='default: work_dirs/<config name>')
    parser.add_argument('--resume', action='store_true', help='continue training from the newest checkpoint')
    parser.add_argument('--no-pretrained', action='store_true', help='start training from random weights')
    parser.add_argument(
        '--launcher', choices=('none', 'pytorch', 'slurm'), help='default: pytorch under torchrun, else none'
    )
    parser.add_argument('--local-rank', '--local_rank', type=int, help=argparse.SUPPRESS)  # passed by mim


def add_association(parser: argparse.ArgumentParser) -> None:
    """Add ``--association``, ``--set`` and ``--offline``."""
    parser.add_argument('--association', metavar='NAME', help='such as fusion, jde or chained')
    parser.add_argument(
        '--set',
        nargs='+',
        action='extend',
        default=[],
        type=_setting,
        metavar='KEY=VALUE',
        help='settings of the association, such as score_threshold=0.5',
    )
    parser.add_argument('--offline', action='store_true', help='afterwards, link broken tracks and fill gaps')


def association_from(args: argparse.Namespace) -> dict[str, object]:
    """The settings that the options of `add_association` give."""
    return dict(args.set) | ({'type': args.association} if args.association else {})


def _setting(text: str) -> tuple[str, object]:
    key, _, value = text.partition('=')
    try:
        return key, json.loads(value.lower().replace('none', 'null'))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f'{text!r} is not KEY=VALUE with a number, true, false or none'
        ) from None
