"""List the shipped configs, or print one with all that it inherits."""

import argparse

from mmlt.cli.options.config import add_config_options, config_from
from mmlt.core.shipped import shipped_configs, summary_of
from mmlt.core.urls import redact


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', nargs='?', metavar='NAME', help='the name of a shipped config, or a file')
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.config:
        print(redact(config_from(args).pretty_text))
        return
    configs = shipped_configs()
    width = max(map(len, configs))
    for name, path in configs.items():
        print(f'{name:{width}}  {summary_of(path)}'.rstrip())
