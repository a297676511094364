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
