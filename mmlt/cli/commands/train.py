"""Train a config."""

import argparse
import logging

from mmlt.cli.options.config import add_run_options, config_from
from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', metavar='CONFIG', help='a file, or a name that `mmlt configs` lists')
    add_run_options(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='PATH',
        help="continue from a checkpoint (default: the work folder's newest)",
    )
    parser.add_argument('--no-pretrained', action='store_true', help='start from random weights')
    parser.add_argument(
        '--amp', action='store_true', help="use mixed precision, as mmlt's configs already do"
    )
    parser.add_argument(
        '--auto-scale-lr',
        action='store_true',
        help='scale the learning rate with the batch size and the GPUs',
    )


def run(args: argparse.Namespace) -> None:
    with lasting_objects():
        from mmlt.apis.machine import scale_learning_rate, use_mixed_precision
        from mmlt.apis.runner import train

    cfg = config_from(args)
    if args.amp:
        use_mixed_precision(cfg)
    if args.auto_scale_lr:
        scale_learning_rate(cfg)
    resume = True if args.resume == 'auto' else args.resume or False
    checkpoint = train(cfg, args.work_dir, resume, not args.no_pretrained, args.launcher, args.device)
    logging.getLogger(__name__).info(f'Checkpoint: {checkpoint}')
