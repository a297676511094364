"""Show how long-tailed a data set is, and what SVA and Group Softmax would do with it."""

import argparse
import json
from pathlib import Path

from mmlt.cli.options.data import add_read_options, add_split, read_options


def tail_threshold(text: str) -> float | str:
    """A number, or ``auto``."""
    return text if text == 'auto' else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, help='one annotated sequence, or a folder to search')
    add_split(parser)
    parser.add_argument(
        '--tail-threshold',
        type=tail_threshold,
        metavar='T',
        help="T_j, or auto (default: the paper's on MOTChallenge, else auto)",
    )
    parser.add_argument('--groups', type=int, default=3, metavar='K', help='number of groups (default: 3)')
    parser.add_argument('--json', type=Path, metavar='FILE', help='write the figures here')
    parser.add_argument('--plot', type=Path, metavar='FILE', help='draw the track lengths (.png, .svg, .pdf)')
    add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.stats import format_statistics, plot_format, plot_statistics, statistics
    from mmlt.core.class_map import warn_of_unused_names
    from mmlt.core.formats import find_sequences, keep_annotated
    from mmlt.core.outputs import check_output, write_text

    for path in filter(None, (args.json, args.plot)):
        check_output(path, args.data)
    if args.plot:
        plot_format(args.plot)
    sequences = keep_annotated(find_sequences(args.data, args.split, **read_options(args)), args.data)
    warn_of_unused_names(sequence.class_map for sequence in sequences)
    stats = statistics(sequences, args.tail_threshold, args.groups)
    print(format_statistics(stats))
    if args.json:
        write_text(args.json, json.dumps(stats, indent=2), args.data)
    if args.plot:
        plot_statistics(stats, args.plot, args.data)
