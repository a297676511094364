"""Score result files: HOTA, CLEAR and identity metrics, by class and for head and tail tracks."""

import argparse
import json
from pathlib import Path

from mmlt.cli.options.data import add_input_frame_offset, add_read_options, add_split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'data', type=Path, metavar='DATA', help='a sequence, or a folder searched for sequences'
    )
    parser.add_argument(
        'results', type=Path, metavar='RESULTS', help='a folder of <sequence>.txt, or one file'
    )
    add_split(parser)
    parser.add_argument('--json', type=Path, metavar='FILE', help='also write all scores to this file')
    parser.add_argument('--classes', nargs='+', metavar='NAME', help='score only these classes')
    parser.add_argument(
        '--head-threshold', type=int, metavar='N', help='head tracks have more than N boxes (default: 115)'
    )
    add_read_options(parser)
    add_input_frame_offset(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.evaluate import evaluate
    from mmlt.core.metrics import HEAD_THRESHOLD, format_report

    scores = evaluate(
        args.data,
        args.results,
        args.split,
        dialect=args.dialect,
        classes=args.classes,
        head_threshold=HEAD_THRESHOLD if args.head_threshold is None else args.head_threshold,
        frame_offset=args.frame_offset,
        input_frame_offset=args.input_frame_offset,
    )
    print(format_report(scores))
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(json.dumps(scores, indent=2) + '\n')
