"""Options of the commands that compare results with annotations."""

import argparse
from pathlib import Path
from typing import Any

from mmlt.cli.options.data import add_input_frame_offset, add_read_options, add_split, read_options
from mmlt.core.errors import MmltError


def add_data_and_results(parser: argparse.ArgumentParser, further: str) -> None:
    """Add ``DATA`` and ``RESULTS...``. ``further`` says what becomes of results after the first."""
    parser.add_argument(
        'data', type=Path, metavar='DATA', help='a sequence, or a folder searched for sequences'
    )
    meaning = f'a folder of <sequence>.txt, or one file; {further}'
    parser.add_argument('results', type=Path, nargs='+', metavar='RESULTS', help=meaning)


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which boxes to score."""
    add_split(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument('--sequences', nargs='+', metavar='NAME', help='use only these sequences')
    choice.add_argument(
        '--seqmap', type=Path, metavar='FILE', help='use only the sequences that this file lists'
    )
    parser.add_argument('--classes', nargs='+', metavar='NAME', help='score only these classes')
    add_read_options(parser)
    add_input_frame_offset(parser)


def add_report_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--head-threshold`` and ``--names``."""
    parser.add_argument(
        '--head-threshold',
        type=int,
        metavar='N',
        help='head tracks have more than N boxes (default: 115 on benchmarks, else about the median)',
    )
    parser.add_argument(
        '--names', nargs='+', metavar='NAME', help='what to call the results (default: their folders)'
    )


def scoring_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that the options of `add_scoring_options` give."""
    names = 'split', 'sequences', 'seqmap', 'classes', 'input_frame_offset'
    return {name: getattr(args, name) for name in names} | dict(read_options(args))


def named_results(args: argparse.Namespace) -> list[Path] | dict[str, Path]:
    """``RESULTS``, by their ``--names`` if those are given."""
    if args.names is None:
        return args.results
    if not len(args.results) == len(args.names) == len(set(args.names)):
        raise MmltError(f'--names needs a different name for each of the {len(args.results)} results.')
    return dict(zip(args.names, args.results, strict=True))
