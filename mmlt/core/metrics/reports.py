"""Scores as plain data and as a table."""

from collections.abc import Mapping
from typing import Any

from mmlt.core.dialects import DIALECTS
from mmlt.core.errors import MmltError
from mmlt.core.metrics.counts import Counts

Report = dict[str, Any]

FORMAT_VERSION = 1
COLUMNS = 'HOTA', 'DetA', 'AssA', 'MOTA', 'MOTP', 'IDF1', 'recall', 'FP', 'FN', 'IDSW', 'MT', 'ML', 'Frag'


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


def format_report(scores: Report) -> str:
    """A table of a `report`, followed by its protocol."""
    groups = [
        scores['sequences'],
        scores['classes'],
        {key: scores[key] for key in ('combined', 'head', 'tail')},
    ]
    if len(scores['classes']) == 1:
        del groups[1]
    blocks = [[[name, *(_cell(row, key) for key in COLUMNS)] for name, row in g.items()] for g in groups]
    blocks[0].insert(0, ['', *COLUMNS])
    first, *widths = (max(len(row[i]) for block in blocks for row in block) for i in range(len(COLUMNS) + 1))
    tables = [
        '\n'.join('  '.join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in block)
        for block in blocks
    ]
    protocol = scores['protocol']
    notes = (
        f'Protocol: {"; ".join(map(_describe, protocol["dialects"]))}.\n'
        f'Head: {scores["head"]["tracks"]} tracks of more than {protocol["head_threshold"]} boxes. '
        f'Tail: the other {scores["tail"]["tracks"]}.'
    )
    return '\n\n'.join([*tables, notes])


def _cell(row: Mapping[str, float], key: str) -> str:
    if isinstance(row[key], int):
        return str(row[key])
    return f'{row[key]:.2f}' if row['boxes'] else '-'


def _describe(name: str) -> str:
    dialect = DIALECTS[name]
    if ignored := dialect.distractors or dialect.regions:
        return f'{name}, forgiving predictions on classes {", ".join(map(str, ignored))}'
    return f'{name}, with no distractor classes'
