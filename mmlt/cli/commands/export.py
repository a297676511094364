"""Export a checkpoint to ONNX, to track without PyTorch."""

import argparse
from pathlib import Path

from mmlt.cli.options.tracking import add_model_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, metavar='CHECKPOINT', help='or its work folder')
    parser.add_argument('out', type=Path, metavar='OUT.onnx')
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.export import export

    print(f'Wrote {export(args.checkpoint, args.out, classes=args.classes, input_size=args.input_size)}.')
