"""Track and score a config's test set."""

import argparse
from pathlib import Path

from mmlt.cli.options.config import add_run_options, config_from
from mmlt.core.errors import MmltError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', metavar='CONFIG', help='a file, or the name of a shipped config')
    parser.add_argument('checkpoint', type=Path, nargs='?', metavar='CHECKPOINT')
    parser.add_argument('--checkpoint', type=Path, dest='named', help=argparse.SUPPRESS)  # as mmdet takes it
    add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    if not (checkpoint := args.checkpoint or args.named):
        raise MmltError('Name the checkpoint: mmlt test CONFIG CHECKPOINT.')

    from mmlt.apis.runner import test
    from mmlt.core.metrics import format_report

    if report := test(config_from(args), checkpoint, args.work_dir, args.launcher):
        print(format_report(report))
