"""The quick parser, against Python's own reading of each number."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlt.core.formats import decimals
from mmlt.core.formats.decimals import NotPlain, read_decimals


def read(folder, text):
    (folder / 'a.txt').write_bytes(text.encode())
    return read_decimals(folder / 'a.txt')


@pytest.mark.parametrize(('newline', 'end'), [('\n', '\n'), ('\r\n', '\r\n'), ('\n', '')])
def test_numbers_are_exactly_pythons_across_blocks(tmp_path, monkeypatch, newline, end):
    monkeypatch.setattr(decimals, '_BLOCK', 5000)
    random = np.random.default_rng(0)

    def number(length, has_point):
        characters = [*map(str, random.integers(10, size=random.integers(1, length + 1)))]
        if has_point:
            characters.insert(random.integers(len(characters) + 1), '.')
        return random.choice(['', '-']) + ''.join(characters)

    rows = [[number(14, False), number(13, True), number(8, False), number(7, n > 900)] for n in range(1000)]
    columns = read(tmp_path, newline.join(map(','.join, rows)) + end)
    assert [column.dtype for column in columns] == [np.int64, np.float64] * 2
    assert np.transpose(columns).tolist() == [[float(value) for value in row] for row in rows]


@pytest.mark.parametrize(
    'text',
    ['', '\n', '1,2\n\n', '1,2\n3\n4,5,6\n', '1,\n', '1, 2\n', '1e3\n', '1\0\n', '9' * 16, '\ufeff1\n'],
)
def test_anything_else_is_left_to_other_parsers(tmp_path, text):
    with pytest.raises(NotPlain):
        read(tmp_path, text)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text('-.09', max_size=6))
def test_a_value_is_taken_if_and_only_if_python_takes_it(tmp_path_factory, value):
    folder, text = tmp_path_factory.getbasetemp(), f'1,{value},2\n3,4.25,5\n'
    try:
        expected = float(value)
    except ValueError:
        with pytest.raises(NotPlain):
            read(folder, text)
    else:
        assert read(folder, text)[1].tolist() == [expected, 4.25]
