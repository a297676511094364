"""Train a config."""

import argparse
import logging

from mmlt.cli.options.config import add_run_options, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', metavar='CONFIG', help='a file, or the name of a shipped config')
    add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.runner import train

    checkpoint = train(config_from(args), args.work_dir, args.resume, not args.no_pretrained, args.launcher)
    logging.getLogger(__name__).info(f'Checkpoint: {checkpoint}')
