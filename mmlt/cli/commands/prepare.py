"""Cache the cut-outs and backgrounds that a config's SVA and DVA need."""

import argparse
from pathlib import Path

from mmlt.cli.options.config import add_config_options, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', type=Path, help='training config')
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.prepare import needs_assets, prepare
    from mmlt.core.files import cache_dir

    cfg = config_from(args)
    prepare(cfg)
    print(
        f'The assets are ready in {cache_dir()}.' if needs_assets(cfg) else 'This config has no SVA or DVA.'
    )
