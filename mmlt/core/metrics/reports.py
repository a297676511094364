"""Scores as plain data and as a table."""

from collections.abc import Mapping
from typing import Any

from mmlt.core.dialects import DIALECTS
from mmlt.core.errors import MmltError
from mmlt.core.metrics.counts import GROUPS, Counts
from mmlt.core.tables import format_table

Report = dict[str, Any]

FORMAT_VERSION = 1
COLUMNS = 'HOTA', 'DetA', 'AssA', 'MOTA', 'MOTP', 'IDF1', 'recall', 'FP', 'FN', 'IDSW', 'MT', 'ML', 'Frag'
GROUPS_DO_NOT_ADD_UP = (
    'Head and tail are matched separately, each after the other has taken the predictions on its boxes, '
    'so their counts need not add up to the total and can exceed it.'
)


def report(counts: Mapping[str, Counts]) -> Report:
    """The scores of named sequences, ready for JSON.

    ``combined``, ``head`` and ``tail`` each map metrics to values; ``sequences`` and ``classes`` map names
    to such scores. ``protocol`` tells how they were counted.
    """
    together = sum(counts.values(), Counts())
    if not together.total.sums.get('boxes'):
        raise MmltError(
            f'The ground truth of {", ".join(counts)} has no box to score in these frames. '
            'Check the annotations, --split and --dialect.'
        )
    return {
        'version': FORMAT_VERSION,
        'protocol': {
            'dialects': sorted({dialect for dialect, _ in together.protocols}),
            'head_threshold': max(threshold for _, threshold in together.protocols),
        },
        'combined': together.total.scores(),
        'head': together.head.scores(),
        'tail': together.tail.scores(),
        'classes': {name: sums.scores() for name, sums in together.classes.items()},
        'sequences': {name: counts[name].total.scores() for name in sorted(counts)},
    }


def format_report(scores: Report, style: str = 'text') -> str:
    """A table of a `report`, in one of `mmlt.core.tables.STYLES`. As text, its protocol follows."""
    groups = [scores['sequences'], scores['classes'], {key: scores[key] for key in GROUPS}]
    if len(scores['classes']) == 1:
        del groups[1]
    blocks = [
        [[name, *(format_score(row, key) for key in COLUMNS)] for name, row in g.items()] for g in groups
    ]
    table = format_table(['', *COLUMNS], blocks, style)
    if style != 'text':
        return table
    notes = describe_protocol(scores)
    if max(scores['head']['IDSW'], scores['tail']['IDSW']) > scores['combined']['IDSW']:
        notes += f'\n{GROUPS_DO_NOT_ADD_UP}'
    return f'{table}\n\n{notes}'


def describe_protocol(scores: Report) -> str:
    """Two lines on how a `report` was counted."""
    protocol = scores['protocol']
    rules = '; '.join(f'{name}, {DIALECTS[name].rules}' for name in protocol['dialects'])
    return (
        f'Protocol: {rules}.\n'
        f'Head: {scores["head"]["tracks"]} tracks of more than {protocol["head_threshold"]} boxes. '
        f'Tail: the other {scores["tail"]["tracks"]}.'
    )


def format_score(row: Mapping[str, float], key: str) -> str:
    """One of a row's scores as the table shows it."""
    if isinstance(row[key], int):
        return str(row[key])
    return f'{row[key]:.2f}' if row['boxes'] else '-'
