"""Cache the cut-outs and backgrounds that a config's SVA and DVA need."""

import argparse
from pathlib import Path

from mmlt.cli.options.config import add_config_options, add_launcher_options, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', type=Path, help='training config')
    add_config_options(parser)
    add_launcher_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.config import resolve_auto
    from mmlt.apis.hold_out import hold_out
    from mmlt.apis.prepare import needs_assets, prepare
    from mmlt.core.files import cache_dir
    from mmlt.engine.distributed import find_ranks

    cfg = config_from(args)
    if not needs_assets(cfg):
        print('This config has no SVA or DVA.')
        return
    find_ranks(args.launcher)
    resolve_auto(cfg)  # These two decide which frames and classes training will have.
    hold_out(cfg)
    prepare(cfg)
    print(f'The assets are ready in {cache_dir()}.')
