"""Track and score a config's test set."""

import argparse

from mmlt.cli.options.config import add_run_options, config_from
from mmlt.core.errors import MmltError
from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', metavar='CONFIG', help='a file, or a name that `mmlt configs` lists')
    parser.add_argument('checkpoint', nargs='?', metavar='CHECKPOINT', help='a file, a work folder or a URL')
    parser.add_argument('--checkpoint', dest='named', help=argparse.SUPPRESS)  # as mmdet takes it
    add_run_options(parser)
    parser.add_argument(
        '--include-seen',
        action='store_true',
        help='also score frames that the model was trained, selected or tuned on',
    )
    parser.add_argument('--no-pretrained', action='store_true', help=argparse.SUPPRESS)  # always so in a test


def run(args: argparse.Namespace) -> None:
    if not (checkpoint := args.checkpoint or args.named):
        raise MmltError('Name the checkpoint: mmlt test CONFIG CHECKPOINT.')

    with lasting_objects():
        from mmlt.apis.runner import test
        from mmlt.core.metrics import format_report

    cfg = config_from(args)
    if report := test(cfg, checkpoint, args.work_dir, args.launcher, args.device, args.include_seen):
        print(format_report(report))
