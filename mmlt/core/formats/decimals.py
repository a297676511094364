"""A quick parser for what most annotation and result files hold: short decimals between commas.

`numpy.loadtxt` converts one value at a time, and holds the interpreter meanwhile. This reads the first
character of every value of a column, then the second, and so on, in array operations that other threads can
run beside. It knows only the plainest text, and gives exactly the numbers that `numpy.loadtxt` would.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmlt.core.threads import map_in_threads

_BLOCK = 2**20  # bytes at a time, which keeps the work in the processor's cache
# So many digits make an integer that a float holds exactly, as it does the power of ten to divide that by.
# Only the division then rounds, and it rounds correctly.
_MAX_LENGTH = 15
_POWERS_OF_TEN = np.array([10**power for power in range(_MAX_LENGTH)], np.float64)
_COMMA, _NEWLINE, _MINUS, _POINT, _ZERO = b',\n-.0'


class NotPlain(Exception):
    """The text has something else, such as a blank, an exponent, a longer number or a shorter row."""


def read_decimals(path: Path) -> list[np.ndarray]:
    """The (N,) columns of a file: int64, or float64 for a column in which any value has a point."""
    blocks = list(map_in_threads(_parse_block, _blocks_of(path)))
    if len({len(columns) for columns in blocks}) != 1:
        raise NotPlain
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _blocks_of(path: Path) -> Iterator[bytes]:
    """A file in runs of whole lines, each of which ends in a line feed."""
    with path.open('rb') as file:
        while block := file.read(_BLOCK) + file.readline():
            if b'\r' in block:
                block = block.replace(b'\r\n', b'\n')
            yield block if block.endswith(b'\n') else block + b'\n'


def _parse_block(block: bytes) -> list[np.ndarray]:
    text = np.frombuffer(block + bytes(_MAX_LENGTH), np.uint8)  # The last value is read past its end too.
    is_newline = text == _NEWLINE
    ends = np.flatnonzero(is_newline | (text == _COMMA))
    lines, width = np.count_nonzero(is_newline), block.count(b',', 0, block.index(b'\n')) + 1
    if len(ends) != lines * width or not is_newline.take(ends[width - 1 :: width]).all():
        raise NotPlain
    table: np.ndarray = ends.reshape(lines, width)
    starts = np.append(0, table[:-1, -1] + 1)
    columns = []
    for stops in table.T:
        columns.append(_parse_column(text, starts, stops - starts))
        starts = stops + 1
    return columns


def _parse_column(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The N values that begin at ``starts``. So ``-12.50`` is the integer 1250, two decimals and a sign."""
    longest = lengths.max()
    if not 0 < longest <= _MAX_LENGTH:
        raise NotPlain
    places, lengths = np.arange(longest, dtype=np.uint8)[:, None], lengths.astype(np.uint8)
    characters = np.stack([text[place:].take(starts) for place in range(longest)])
    characters *= places < lengths  # 0 after a value's end
    digits = characters - np.uint8(_ZERO)  # Other characters wrap around to more than 9.
    is_digit, is_point, is_negative = digits < 10, characters == _POINT, characters[0] == _MINUS
    digit_counts, points = (mask.sum(axis=0, dtype=np.uint8) for mask in (is_digit, is_point))
    if ((digit_counts + points + is_negative != lengths) | (digit_counts == 0) | (points > 1)).any():
        raise NotPlain

    # Each digit shifts those before it by one place, and other characters leave them as they are.
    integers: np.ndarray = np.zeros(len(starts), np.uint32 if longest < 10 else np.int64)
    for shift, digit in zip(1 + np.uint8(9) * is_digit, digits * is_digit, strict=True):
        integers *= shift
        integers += digit
    signs = 1 - np.int8(2) * is_negative
    if not points.any():
        return integers * signs.astype(np.int64)
    point_places = (is_point * places).sum(axis=0, dtype=np.uint8)
    decimals = (lengths - 1 - point_places) * points
    return integers / _POWERS_OF_TEN.take(decimals) * signs
