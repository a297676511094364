"""Tables as text, CSV, Markdown or LaTeX, in which users' names stay text."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from tabulate import tabulate

from mmlt.core.errors import MmltError
from mmlt.core.spreadsheets import as_text

STYLES = 'text', 'csv', 'markdown', 'latex'

Row = Sequence[str]

_LATEX = {
    **{sign: f'\\{sign}' for sign in '&%$#_{}'},
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '<': r'\textless{}',
    '>': r'\textgreater{}',
    '|': r'\textbar{}',
    '±': r'$\pm$',
}


def format_table(header: Row, blocks: Sequence[Sequence[Row]], style: str = 'text', names: int = 1) -> str:
    """Lay rows out under a header.

    Example:
        >>> print(format_table(['', 'HOTA'], [[['a_b', '61.20']]], 'markdown'))
        |      |   HOTA |
        |:-----|-------:|
        | a\\_b |  61.20 |

    Args:
        header: The titles of the columns.
        blocks: Groups of rows. Text has a blank line between groups, and LaTeX a rule (from booktabs).
        style: One of `STYLES`.
        names: How many columns, from the left, hold names. The others hold numbers, already formatted.
    """
    if style not in STYLES:
        raise MmltError(f'There is no table format {style!r}. Choose from {", ".join(STYLES)}.')
    rows = [row for block in blocks for row in block]
    if style == 'csv':
        text = io.StringIO()
        writer = csv.writer(text, lineterminator='\n')
        writer.writerow(map(as_text, header))
        writer.writerows([*map(as_text, row[:names]), *row[names:]] for row in rows)
        return text.getvalue().removesuffix('\n')

    escape = {'text': _on_one_line, 'markdown': _for_markdown, 'latex': _for_latex}[style]
    cells = [[*map(escape, header)]]
    cells += [
        [*map(escape, row[:names]), *map(_for_latex if style == 'latex' else str, row[names:])]
        for row in rows
    ]
    align = ['left'] * names + ['right'] * (len(header) - names)
    if style == 'markdown':
        return tabulate(cells, 'firstrow', 'pipe', disable_numparse=True, colalign=align)
    if style == 'text':
        titles, *lines = tabulate(cells, (), 'plain', disable_numparse=True, colalign=align).split('\n')
        return f'{titles}\n' + '\n\n'.join(_regroup(lines, blocks))
    opening, _, titles, _, *lines, _, closing = tabulate(
        cells, 'firstrow', 'latex_raw', disable_numparse=True, colalign=align
    ).split('\n')
    body = '\n\\midrule\n'.join([titles, *_regroup(lines, blocks)])
    return '\n'.join([opening, r'\toprule', body, r'\bottomrule', closing])


def _regroup(lines: list[str], blocks: Sequence[Sequence[Row]]) -> list[str]:
    """The lines of each block, joined."""
    bounds = pairwise(accumulate(map(len, blocks), initial=0))
    return ['\n'.join(lines[start:stop]) for start, stop in bounds if stop > start]


def _on_one_line(text: str) -> str:
    return ' '.join(text.splitlines())


def _for_markdown(text: str) -> str:
    return re.sub(r'[\\`*_~$&|<>\[\]]', r'\\\g<0>', _on_one_line(text))


def _for_latex(text: str) -> str:
    escaped = _on_one_line(text).translate(str.maketrans(_LATEX))
    # After a line break or a rule, these two signs would begin an argument.
    return f'{{}}{escaped}' if escaped.startswith(('[', '*')) else escaped
