"""Options that say how to track."""

import argparse
import json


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
