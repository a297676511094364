"""Export a checkpoint to ONNX, to track without PyTorch."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, metavar='CHECKPOINT')
    parser.add_argument('out', type=Path, metavar='OUT.onnx')


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.export import export

    print(f'Wrote {export(args.checkpoint, args.out)}.')
