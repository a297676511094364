"""Options that name a config and how to run it."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmlt.cli.options.data import add_read_options, read_options

if TYPE_CHECKING:
    from mmengine.config import Config


def add_config_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that adjust a config. The command declares ``config`` itself."""
    parser.add_argument(
        '--data-root', type=Path, metavar='DIR', help='folder that holds MOT17/ and so on (default: data)'
    )
    parser.add_argument(
        '--cfg-options', nargs='+', action='extend', default=[], metavar='KEY=VALUE', help='config overrides'
    )
    add_read_options(parser)


def config_from(args: argparse.Namespace, path: str | None = None) -> 'Config':
    """The config at ``path``, by default ``args.config``, with the options of `add_config_options`."""
    from mmlt.apis.config import load_config

    return load_config(path or args.config, args.data_root, args.cfg_options, **read_options(args))


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``train`` and ``test``."""
    add_config_options(parser)
    parser.add_argument('--work-dir', type=Path, metavar='DIR', help='default: work_dirs/<config name>')
    parser.add_argument('--device', help='cpu, cuda or cuda:N (default: a GPU, if there is one)')
    add_launcher_options(parser)


def add_launcher_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that tell a process its rank among several."""
    parser.add_argument(
        '--launcher',
        choices=('none', 'pytorch', 'slurm', 'mpi'),
        help='default: pytorch under torchrun, else none',
    )
    parser.add_argument('--local-rank', '--local_rank', type=int, help=argparse.SUPPRESS)  # passed by mim
