"""Score result files (HOTA, CLEAR and identity metrics), or compare several trackers side by side."""

import argparse
import json
import logging
from pathlib import Path

from mmlt.cli.options.scoring import (
    add_data_and_results,
    add_report_options,
    add_scoring_options,
    named_results,
    scoring_options,
)

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_and_results(parser, 'further ones are compared with the first')
    parser.add_argument(
        '--format',
        choices=('text', 'csv', 'markdown', 'latex'),
        default='text',
        help='how to print the tables',
    )
    parser.add_argument('--json', type=Path, metavar='FILE', help='also write all scores to this file')
    parser.add_argument(
        '--resample',
        choices=('identities', 'sequences'),
        default='identities',
        help='what the intervals of a comparison draw anew (default: identities)',
    )
    add_report_options(parser)
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmlt.apis.evaluate import compare, evaluate
    from mmlt.core.metrics import format_report
    from mmlt.core.metrics.comparison import format_comparison
    from mmlt.core.metrics.reports import GROUPS_DO_NOT_ADD_UP
    from mmlt.core.outputs import check_output, write_text

    if args.json:
        check_output(args.json, args.data)
    options = scoring_options(args) | {'head_threshold': args.head_threshold}
    if len(args.results) > 1:
        scores = compare(args.data, named_results(args), resample=args.resample, **options)
        print(format_comparison(scores, args.format))
    else:
        scores = evaluate(args.data, args.results[0], **options)
        table = format_report(scores, args.format)
        print(table, flush=True)
        adds_up = scores['head']['IDSW'] + scores['tail']['IDSW'] == scores['combined']['IDSW']
        if not adds_up and GROUPS_DO_NOT_ADD_UP not in table:
            logger.info(GROUPS_DO_NOT_ADD_UP)
    if args.json:
        write_text(args.json, json.dumps(scores, indent=2) + '\n', args.data)
