"""Several trackers side by side, with intervals for their differences from the first."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from mmlt.core.metrics.counts import GROUPS, Counts
from mmlt.core.metrics.reports import COLUMNS, FORMAT_VERSION, Report, describe_protocol, format_score, report
from mmlt.core.metrics.resampling import ROUNDS, interval, resample
from mmlt.core.tables import format_table

Comparison = dict[str, Any]

_LEVEL = 0.95
_FEW = 20
_HEADLINE = 'HOTA', 'DetA', 'AssA', 'MOTA', 'IDF1', 'IDSW'


def comparison(runs: Mapping[str, Mapping[str, Counts]], over: str = 'identities') -> Comparison:
    """Compare named runs, each the counts of the same sequences, with the first. Ready for JSON.

    ``results`` maps each name to its `report`. ``differences[name][group][metric]`` has the ``difference``
    from the run called ``reference``, and the ``low`` and ``high`` end of its interval. The ends are None
    where there is only one unit to draw. ``resampling`` tells how they were found.
    """
    reference, *others = runs
    reports = {name: report(counts) for name, counts in runs.items()}
    differences: dict[str, dict[str, Any]] = {name: {} for name in others}
    for name in others:
        for group in GROUPS:
            samples = resample([runs[reference], runs[name]], over, group)
            differences[name][group] = {}
            for metric, (theirs, ours) in samples.items():
                low, high = (None if math.isnan(end) else end for end in interval(ours - theirs, _LEVEL))
                difference = reports[name][group][metric] - reports[reference][group][metric]
                differences[name][group][metric] = {'difference': difference, 'low': low, 'high': high}
    return {
        'version': FORMAT_VERSION,
        'reference': reference,
        'resampling': {'over': over, 'rounds': ROUNDS, 'level': _LEVEL},
        'results': reports,
        'differences': differences,
    }


def format_comparison(compared: Comparison, style: str = 'text') -> str:
    """A `comparison` in one of `mmlt.core.tables.STYLES`.

    As CSV it is one table, with a row for each score. Otherwise it is the scores, the differences with their
    intervals, HOTA by sequence and by class, and notes.
    """
    if style == 'csv':
        header = ['result', 'scope', 'name', 'metric', 'value', 'difference', 'low', 'high']
        return format_table(header, [list(_csv_rows(compared))], style, names=4)
    reports = compared['results']
    reference = reports[compared['reference']]
    groups = [group for group in GROUPS if reference[group]['boxes']]
    parts = [_scores(reports, groups, style)]
    if compared['differences']:
        parts.append(_differences(compared, groups, style))
    if scopes := [scope for scope in ('sequences', 'classes') if len(reference[scope]) > 1]:
        parts.append(_hota_by(scopes, reports, style))
    resampling = compared['resampling']
    notes = (
        f'Intervals: {resampling["rounds"]:,} paired draws of the {resampling["over"]}. '
        f'One that spans 0 leaves open which result is better.\n{describe_protocol(reference)}'
    )
    if resampling['over'] == 'sequences' and len(reference['sequences']) < _FEW:
        notes += f'\nWith fewer than {_FEW} sequences to draw from, intervals come out too narrow.'
    if style == 'latex':
        notes = '\n'.join(f'% {line}' for line in notes.splitlines())
    return '\n\n'.join([*parts, notes])


def _scores(reports: Mapping[str, Report], groups: list[str], style: str) -> str:
    blocks = [
        [[name, *(format_score(scores[group], key) for key in COLUMNS)] for name, scores in reports.items()]
        for group in groups
    ]
    return format_table(['', '', *COLUMNS], _titled(blocks, groups), style, names=2)


def _differences(compared: Comparison, groups: list[str], style: str) -> str:
    blocks: list[list[list[str]]] = [[] for _ in groups]
    for block, group in zip(blocks, groups, strict=True):
        for name, differences in compared['differences'].items():
            cells = [differences[group][key] for key in _HEADLINE]
            block.append([name, *(_signed(cell['difference'], cell, 2) for cell in cells)])
            block.append([f'{_LEVEL:.0%} interval', *map(_range, cells)])
    header = ['', f'against {compared["reference"]}', *_HEADLINE]
    return format_table(header, _titled(blocks, groups), style, names=2)


def _hota_by(scopes: list[str], reports: Mapping[str, Report], style: str) -> str:
    first = next(iter(reports.values()))
    blocks = [
        [
            [name, *(format_score(scores[scope][name], 'HOTA') for scores in reports.values())]
            for name in first[scope]
        ]
        for scope in scopes
    ]
    return format_table(['HOTA', *reports], blocks, style)


def _titled(blocks: list[list[list[str]]], titles: list[str]) -> list[list[list[str]]]:
    """The blocks with a further, first column, which has each one's title in its first row."""
    return [
        [['' if place else title, *row] for place, row in enumerate(block)]
        for block, title in zip(blocks, titles, strict=True)
    ]


def _signed(value: float, cell: Mapping[str, Any], digits: int) -> str:
    is_count = isinstance(cell['difference'], int)
    return f'{value:+z.{0 if is_count else digits}f}'


def _range(cell: Mapping[str, Any]) -> str:
    if cell['low'] is None:
        return '-'
    return f'[{_signed(cell["low"], cell, 1)}, {_signed(cell["high"], cell, 1)}]'


def _csv_rows(compared: Comparison) -> Iterator[list[str]]:
    reference = compared['results'][compared['reference']]
    for result, scores in compared['results'].items():
        rows = [('group', group, scores[group], reference[group]) for group in GROUPS]
        for scope, key in ('class', 'classes'), ('sequence', 'sequences'):
            rows += [(scope, name, row, reference[key][name]) for name, row in scores[key].items()]
        for scope, name, row, theirs in rows:
            intervals = compared['differences'].get(result, {}).get(name, {}) if scope == 'group' else {}
            for metric, value in row.items():
                difference = None if scores is reference else value - theirs[metric]
                ends = (intervals.get(metric, {}).get(end) for end in ('low', 'high'))
                numbers = ('' if x is None else str(round(x, 4)) for x in (value, difference, *ends))
                yield [result, scope, name, metric, *numbers]
