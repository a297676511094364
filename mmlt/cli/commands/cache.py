"""Show what the cache holds, or clear it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--clear',
        nargs='*',
        metavar='KIND',
        help='delete these kinds, or all if none is named; they are made again when they are next needed',
    )


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.cache import clear_cache, format_cache_sizes

    if args.clear is not None:
        clear_cache(args.clear)
    print(format_cache_sizes())
