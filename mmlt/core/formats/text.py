"""Text files of numbers, as trackers, annotation tools and spreadsheets save them."""

import logging
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.limits import MAX_FILE_BYTES, check_limit

logger = logging.getLogger(__name__)

ENCODING = 'utf-8-sig'
COLUMNS = 'frame, id, left, top, width, height'
_NUMBER = re.compile(r'[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)', re.IGNORECASE | re.ASCII)


def read_text(path: Path) -> str:
    """The text of a file, with its line ends as they are."""
    _check_size(path)
    try:
        return path.read_bytes().decode(ENCODING)
    except UnicodeDecodeError:
        raise MmltError(f'{path} is not UTF-8 text. Save it as UTF-8.') from None


def read_numbers(path: Path) -> np.ndarray:
    """(N, C) float64, a row for each line of data. C is at least 6."""
    _check_size(path)
    with warnings.catch_warnings(action='ignore', category=UserWarning):  # NumPy warns of empty files.
        try:
            values = np.loadtxt(path, delimiter=',', comments=None, ndmin=2, encoding=ENCODING)
        except ValueError:
            values = _read_untidy(path)
    if not len(values):
        return np.empty((0, 6))
    if values.shape[1] < 6:
        raise MmltError(f'{locate(path, 0)}: {values.shape[1]} values. A row starts with {COLUMNS}.')
    return values


def locate(path: Path, row: int) -> str:
    """The file and line of one row of `read_numbers`, to start a message with."""
    number, _ = next(islice(_data_lines(path), row, None))
    return f'{path}, line {number}'


def _check_size(path: Path) -> None:
    check_limit(path.stat().st_size, MAX_FILE_BYTES, f'{path}: the size in bytes', 'Split the sequence.')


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
    for number, line in enumerate(text.split('\n' if '\n' in text else '\r'), 1):
        row = _with_commas(line)
        if not row:
            continue
        if started or any(_NUMBER.fullmatch(field.strip()) for field in row.split(',')):
            started = True
            yield number, row
        else:
            header = f'{path}, line {number}'
            if announce:
                logger.info('%s: skipped as a header. Columns are read as %s.', header, COLUMNS)
    if header and not started:
        raise MmltError(f'{header}: only text up to here, and no rows. A row starts with {COLUMNS}.')


def _with_commas(line: str) -> str:
    line = line.replace('"', '').strip()
    if ';' in line:  # Spreadsheets that separate with semicolons write decimal commas.
        line = line.replace(',', '.').replace(';', ',')
    elif ',' not in line:
        line = line.replace('\t', ',') if '\t' in line else ','.join(line.split())
    return line.rstrip(', \t')
