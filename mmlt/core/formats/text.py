"""Text files of numbers, as trackers, annotation tools and spreadsheets save them."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.decimals import NotPlain, read_decimals
from mmlt.core.limits import MAX_FILE_BYTES, check_limit

logger = logging.getLogger(__name__)

Locate = Callable[[int], str]
"""Gives the place of a row, such as ``0001.txt, line 7``, to start a message with."""

ENCODING = 'utf-8-sig'
_COLUMN_NAMES = (
    ('frame', 'frameid'),
    ('id', 'trackid'),
    ('left', 'x', 'x1', 'xmin'),
    ('top', 'y', 'y1', 'ymin'),
    ('width', 'w'),
    ('height', 'h'),
)
_OTHER_NAMES = 'x2', 'y2', 'xmax', 'ymax', 'right', 'bottom', 'cx', 'cy', 'class', 'score', 'conf'
COLUMNS = ', '.join(names[0] for names in _COLUMN_NAMES)
_SMALL_FILE = 2**18  # bytes, up to which `read_decimals` is no quicker than NumPy's own parser
_FRACTIONS = 6, 8  # Scores and visibilities, which may start with a plain 1.
_DECIMAL_COMMAS_BETWEEN_TABS = re.compile(r'[-"\d.]+(,[\d".]+)?(\t[-"\d.]+(,[\d".]+)?){5,}')
_NUMBER = re.compile(r'[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)', re.IGNORECASE | re.ASCII)


class ParsedRows(NamedTuple):
    """At least six (N,) columns of int64 or float64, as in MOT text, and what gives the place of a row."""

    columns: list[np.ndarray]
    locate: Locate


def read_text(path: Path) -> str:
    """The text of a file, with its line ends as they are."""
    _check_size(path)
    try:
        text = path.read_bytes().decode(ENCODING)
    except UnicodeDecodeError:
        text = '\0'
    if '\0' in text:  # UTF-16 without its mark decodes, with one of these after each character.
        raise MmltError(f'{path} is not UTF-8 text. Save it as UTF-8.')
    return text


def parse_mot_text(path: Path) -> ParsedRows:
    """A row for each line of data."""
    _check_size(path)
    with warnings.catch_warnings(action='ignore', category=UserWarning):  # NumPy warns of empty files.
        try:
            columns = _read_tidy(path)
        except ValueError:
            columns = list(_read_untidy(path).T)
    if not len(columns[0]):
        columns = list(np.empty((6, 0)))
    if len(columns) < 6:
        raise MmltError(f'{_locate(path, 0)}: {len(columns)} values. A row starts with {COLUMNS}.')
    return ParsedRows(columns, partial(_locate, path))


def _locate(path: Path, row: int) -> str:
    number, _ = next(islice(_data_lines(path), row, None))
    return f'{path}, line {number}'


def _check_size(path: Path) -> None:
    check_limit(path.stat().st_size, MAX_FILE_BYTES, f'{path}: the size in bytes', 'Split the sequence.')


def _read_tidy(path: Path) -> list[np.ndarray]:
    """The columns of a file that has only numbers and commas, by the quickest parser that takes them."""
    if path.stat().st_size > _SMALL_FILE:
        with suppress(NotPlain):
            return read_decimals(path)
    # Integers parse three times as fast as floats, so columns that start with one are tried as such.
    load = partial(np.loadtxt, path, delimiter=',', comments=None, encoding=ENCODING)
    with path.open('rb') as file:
        fields = file.readline(1000).split(b',')
    row_type = []
    for place, field in enumerate(fields):
        is_whole = field.strip(b' -\r\n').isdigit() and place not in _FRACTIONS
        row_type.append((str(place), 'i8' if is_whole else 'f8'))
    try:
        rows: np.ndarray = load(dtype=row_type, ndmin=1)
    except ValueError:
        return list(load(ndmin=2).T)
    return [rows[str(place)] for place in range(len(fields))]


def _read_untidy(path: Path) -> np.ndarray:
    number, last, width = 0, '', 0

    def rows() -> Iterator[str]:
        nonlocal number, last, width
        for number, last in _data_lines(path, announce=True):  # noqa: B007
            width = width or last.count(',') + 1
            yield last

    try:
        return np.loadtxt(rows(), delimiter=',', comments=None, ndmin=2)
    except ValueError:
        fields = [field.strip() for field in last.split(',')]
        odd = [field for field in fields if not _NUMBER.fullmatch(field)]
        fault = f'{odd[0][:40]!r} is not a number' if odd else f'{len(fields)} values after rows of {width}'
        raise MmltError(
            f'{path}, line {number}: {fault}. Give each row the same plain numbers, starting with {COLUMNS}.'
        ) from None


def _data_lines(path: Path, announce: bool = False) -> Iterator[tuple[int, str]]:
    """The number of each line of data, and its values joined by commas."""
    text, header, started = read_text(path), '', False
    marks: set[str] = set()
    for number, line in enumerate(text.split('\n' if '\n' in text else '\r'), 1):
        row = _with_commas(line)
        if not row:
            continue
        if started or any(_NUMBER.fullmatch(field.strip()) for field in row.split(',')):
            if announce and header and not started:
                logger.info('%s: skipped as a header. Columns are read as %s.', header, COLUMNS)
            started = True
            if _delimiter_of(line) != ',':
                marks.update(mark for mark in '.,' if mark in line)
            if len(marks) > 1:
                raise MmltError(
                    f'{path}, line {number}: numbers have both points and commas, so 1.234 is ambiguous. '
                    'Save them without thousands separators.'
                )
            yield number, row
        else:
            header = f'{path}, line {number}'
            if announce:
                _check_header(header, row)
    if header and not started:
        raise MmltError(f'{header}: only text up to here, and no rows. A row starts with {COLUMNS}.')


def _check_header(place: str, row: str) -> None:
    """Refuse a header that gives one of the first six columns another meaning."""
    names = [re.sub(r'[\W_]|bbox|box|bb', '', name.lower()) for name in row.split(',')]
    for name, expected in zip(names, _COLUMN_NAMES, strict=False):
        if name not in expected and any(name in known for known in (*_COLUMN_NAMES, _OTHER_NAMES)):
            raise MmltError(
                f'{place}: the header has {name!r} for {expected[0]!r}. A row starts with {COLUMNS}.'
            )


def _with_commas(line: str) -> str:
    line = line.replace('"', '').strip()
    if (delimiter := _delimiter_of(line)) != ',':  # Any comma is then a decimal one.
        line = ','.join(line.replace(',', '.').split(delimiter))
    return line.rstrip(', \t')


def _delimiter_of(line: str) -> str | None:
    """What separates the values of a line; None for runs of blanks."""
    if ';' in line:
        return ';'
    if ',' in line and not _DECIMAL_COMMAS_BETWEEN_TABS.fullmatch(line.strip()):
        return ','
    return '\t' if '\t' in line else None
