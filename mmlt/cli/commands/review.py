"""Show where and why a tracker fails: a table of its errors, and a page to explore them on."""

import argparse
from pathlib import Path

from mmlt.cli.options.scoring import (
    add_data_and_results,
    add_report_options,
    add_scoring_options,
    named_results,
    scoring_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_and_results(parser, 'with a second, what that one fixed and broke')
    parser.add_argument(
        '--out', type=Path, required=True, metavar='DIR', help='for events.csv and index.html'
    )
    pictures = parser.add_mutually_exclusive_group()
    pictures.add_argument(
        '--crops',
        type=int,
        default=1000,
        metavar='N',
        help='show pictures of the N costliest errors (default: 1000)',
    )
    pictures.add_argument('--no-crops', dest='crops', action='store_const', const=0, help='read no frames')
    add_report_options(parser)
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.review import review

    options = scoring_options(args) | {'head_threshold': args.head_threshold, 'crops': args.crops}
    done = review(args.data, named_results(args), args.out, **options)
    for name, scores in done.scores.items():
        row = scores['combined']
        print(
            f'{name}: HOTA {row["HOTA"]:.2f}, IDF1 {row["IDF1"]:.2f}, MOTA {row["MOTA"]:.2f}. '
            f'ID switches {row["IDSW"]}, misses {row["FN"]}, false boxes {row["FP"]}.'
        )
    if done.advice:
        print('\nWhat to try next:')
    for number, advice in enumerate(done.advice, 1):
        print(f'{number}. {advice.title}. {advice.why}')
    print(f'\nOpen {done.page} in a browser. Every error is in {done.events}.')
