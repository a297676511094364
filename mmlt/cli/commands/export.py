"""Export a checkpoint to ONNX, to track without PyTorch."""

import argparse
from pathlib import Path

from mmlt.cli.options.tracking import add_model_options
from mmlt.core.garbage import lasting_objects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, metavar='CHECKPOINT', help='or its work folder')
    parser.add_argument('out', type=Path, metavar='OUT.onnx')
    add_model_options(parser)
    parser.add_argument(
        '--int8',
        nargs='+',
        metavar='SOURCE',
        help='quantise for speed on a CPU, calibrated on these videos or folders of images',
    )


def run(args: argparse.Namespace) -> None:
    with lasting_objects():
        from mmlt.apis.export import export

    out = export(args.checkpoint, args.out, classes=args.classes, input_size=args.input_size, int8=args.int8)
    print(f'Wrote {out}.')
