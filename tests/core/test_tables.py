import csv

import pytest

from mmlt.core.errors import MmltError
from mmlt.core.tables import format_table

HEADER = ['', 'HOTA']
BLOCKS = [[['<b>x', '-1.50'], ['=1+1', '10.00']], [['a_b&c', '-'], ['[1] 50%|\\', '007']]]


def test_text_aligns_the_blocks_with_each_other():
    lines = format_table(HEADER, [[['007', '1.50']], [['all', '10.00']]]).splitlines()
    assert lines == ['      HOTA', '007   1.50', '', 'all  10.00']


def test_csv_guards_names_and_leaves_numbers():
    rows = list(csv.reader(format_table(HEADER, BLOCKS, 'csv').splitlines()))
    assert rows[:4] == [HEADER, ['<b>x', '-1.50'], ["'=1+1", '10.00'], ['a_b&c', '-']]


def test_markdown_has_no_markup_from_names():
    names = [
        line[2:].split(' | ')[0].strip() for line in format_table(HEADER, BLOCKS, 'markdown').splitlines()
    ]
    assert names[2:] == [r'\<b\>x', '=1+1', r'a\_b\&c', r'\[1\] 50%\|\\']


def test_latex_has_no_commands_from_names():
    lines = [' '.join(line.split()) for line in format_table(HEADER, BLOCKS, 'latex').splitlines()]
    assert lines == [
        r'\begin{tabular}{lr}',
        r'\toprule',
        r'& HOTA \\',
        r'\midrule',
        r'\textless{}b\textgreater{}x & -1.50 \\',
        r'=1+1 & 10.00 \\',
        r'\midrule',
        r'a\_b\&c & - \\',
        r'{}[1] 50\%\textbar{}\textbackslash{} & 007 \\',
        r'\bottomrule',
        r'\end{tabular}',
    ]


def test_unknown_style():
    with pytest.raises(MmltError, match='markdown'):
        format_table(HEADER, BLOCKS, 'md')


def test_wide_characters_keep_the_columns_straight():
    lines = format_table(HEADER, [[['行人', '1.50'], ['lorry', '2.50']]]).splitlines()
    assert lines[1:] == ['行人   1.50', 'lorry  2.50']
