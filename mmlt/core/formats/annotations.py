"""Ground truth: which dialect a file is in, and what its rows then mean."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmlt.core.dialects import DIALECTS, Dialect
from mmlt.core.errors import MmltError
from mmlt.core.formats.rows import Rows
from mmlt.core.formats.text import read_text
from mmlt.core.limits import MAX_REGIONS_PER_FRAME
from mmlt.core.structures import BoxTable

logger = logging.getLogger(__name__)

# Names of the benchmarks' sequences, and of the folders that hold them.
_NAMES = {
    'mot15': r'(2D)?MOT(20)?15',
    'mot16': r'MOT16(-.*)?',
    'mot17': r'MOT17(-.*)?',
    'mot20': r'MOT20(-.*)?',
    'dancetrack': r'dancetrack\d*',
    'sportsmot': r'sportsmot.*|v_[-\w]{11}_c\d{3}',
}
_OTHER_DIALECT = 'Name the classes in a labels.txt beside the file, one a line, or set --dialect.'


def guess_dialect(names: Iterable[str], rows: Rows | None) -> Dialect:
    """The dialect of the first of ``names`` that belongs to a benchmark, or else of the columns."""
    for name in names:
        for dialect, pattern in _NAMES.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                return DIALECTS[dialect]
    has_classes = rows is not None and rows.width in (8, 9) and (rows.column(8) != -1).any()
    return DIALECTS['mot17' if has_classes else 'mot15']


def with_labels(dialect: Dialect, labels: Path | None) -> Dialect:
    """``dialect`` with the classes that a ``labels.txt`` lists, or with a single one."""
    names = [name.strip() for name in read_text(labels).splitlines() if name.strip()] if labels else []
    if len(set(names)) < len(names):
        raise MmltError(f'{labels} lists a class twice. Give each line its own name.')
    classes = tuple(names) or ('object',)
    return replace(dialect, classes=classes, categories=range(1, len(classes) + 1))


def read_annotations(rows: Rows, dialect: Dialect) -> tuple[BoxTable, str | None]:
    """The ground truth in ``rows``, and the reason why it cannot be scored, if there is one."""
    ids, active = rows.whole(2, 'id'), rows.bounded(7, 'flag') != 0
    categories = _categories(rows, dialect)
    named = (categories >= 1) & (categories <= len(dialect.classes))
    labels = np.where(active & named, categories - 1, -1)
    if len(rows) and labels.max() < 0:
        if not active.any():
            rows.refuse(~active, 7, 'column 7 is {} in every row, which means ignore. Write 1 for a target.')
        rows.refuse(active, 8, f'class {{}} is no target in {dialect.name}, nor is any row. {_OTHER_DIALECT}')
    if dialect.distractors and (unused := active & ~named).any():
        logger.warning(rows.describe(unused, 8, f'{dialect.name} leaves class {{}} out. {_OTHER_DIALECT}'))
    for column, side in (5, 'width'), (6, 'height'):
        negative = (rows.column(column) < 0) & (labels >= 0)
        rows.refuse(negative, column, f'the {side} is {{}}. Boxes are left, top, width, height.')
    rows.check_unique(ids, labels)
    rows.check_crowding(np.isin(categories, dialect.regions), MAX_REGIONS_PER_FRAME, 'ignored regions')
    table = rows.table(
        ids, np.ones(len(rows)), labels, categories=categories, visibility=_visibility(rows, dialect)
    )
    untracked = 'id {} means no track, so identities cannot be scored. Annotate tracks, not single shapes.'
    return table, rows.describe((ids < 0) & (labels >= 0), 2, untracked)


def _categories(rows: Rows, dialect: Dialect) -> np.ndarray:
    valid = dialect.categories
    if valid is None or (len(dialect.classes) == 1 and (rows.column(8, -1) == -1).all()):
        return np.ones(len(rows), np.int64)
    categories = rows.whole(8, 'class', remedy='If column 8 is a world coordinate, pass --dialect mot15.')
    rows.refuse(
        (categories != -1) & ((categories < valid.start) | (categories >= valid.stop)),
        8,
        f'class {{}} is not among the {valid.start} to {valid[-1]} of {dialect.name}. {_OTHER_DIALECT}',
    )
    return categories


def _visibility(rows: Rows, dialect: Dialect) -> np.ndarray:
    values = rows.bounded(9, 'visibility', default=-1) if dialect.has_visibility else np.full(len(rows), -1.0)
    if dialect.name == 'cvat' and (values == 1).all():  # What CVAT writes when nobody annotated it.
        return np.full(len(rows), np.nan)
    return np.where(values < 0, np.nan, np.minimum(values, 1))
