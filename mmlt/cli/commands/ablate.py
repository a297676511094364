"""Train and test several configs over several seeds, and compare them with the first."""

import argparse
from pathlib import Path

from mmlt.cli.options.config import add_config_options, config_from
from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('configs', nargs='+', metavar='CONFIG')
    parser.add_argument('--seeds', type=int, default=3, metavar='N', help='runs of each config (default: 3)')
    parser.add_argument(
        '--work-dir',
        '--out',
        type=Path,
        default=Path('work_dirs/ablation'),
        metavar='DIR',
        help='holds the runs and the report; run again to continue (default: work_dirs/ablation)',
    )
    parser.add_argument(
        '--paired',
        action='store_true',
        help="compare embeddings only: train all the configs' on one FairMOT, whose detections they share",
    )
    parser.add_argument('--no-pretrained', action='store_true', help='start from random weights')
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    with lasting_objects():
        from mmlt.apis.ablate.runs import ablate

    configs = [config_from(args, path) for path in args.configs]
    print(ablate(configs, args.seeds, args.work_dir, not args.no_pretrained, args.paired))
