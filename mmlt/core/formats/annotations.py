"""Ground truth in MOT text: which dialect a file is in, and what its rows then mean."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmlt.core.dialects import DIALECTS, Dialect
from mmlt.core.errors import MmltError
from mmlt.core.formats.building import PLAIN, Annotations
from mmlt.core.formats.classes import UNNAMED
from mmlt.core.formats.rows import Rows
from mmlt.core.formats.text import read_text
from mmlt.core.limits import MAX_CLASSES, check_limit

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
_WORLD_COORDINATES = 'If column 8 is a world coordinate, pass --dialect mot15.'
_OTHER_DIALECT = 'Name the classes in a labels.txt beside the file, one a line, or set --dialect.'


def benchmark_named(names: Iterable[str]) -> Dialect | None:
    """The dialect of the first of ``names`` that belongs to a benchmark."""
    for name in names:
        for dialect, pattern in _NAMES.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                return DIALECTS[dialect]
    return None


def dialect_of_columns(rows: Rows | None) -> Dialect:
    """The dialect of a file that belongs to no benchmark by name, and has no list of classes."""
    if rows is None:
        return DIALECTS['mot15']
    numbers = rows.column(8, -1)
    is_whole = (numbers == np.floor(numbers)).all()
    if (numbers == -1).all() or (rows.width > 9 and not (is_whole and numbers.min() >= -1)):
        return DIALECTS['mot15']  # No classes, or world coordinates.
    targets = _target_numbers(rows)
    if rows.width > 9 and len(targets) < 2:
        return DIALECTS['mot15']
    if not is_whole or (targets == 1).all():  # MOT17 flags every row of another class as no target.
        return DIALECTS['mot17']
    return PLAIN


def with_numbers(dialect: Dialect, rows: Rows | None) -> Dialect:
    """``dialect`` with a class for each number in column 8, named by that number."""
    if rows is None or (rows.column(8, -1) == -1).all():
        return with_labels(dialect, None)
    numbers = rows.whole(8, 'class', MAX_CLASSES, _WORLD_COORDINATES)
    rows.refuse(numbers < -1, 8, f'class {{}} is negative. {_WORLD_COORDINATES}')
    classes = tuple(str(int(number)) for number in _target_numbers(rows))
    return replace(dialect, classes=classes, has_visibility=rows.width == 9)


def has_numbered_classes(dialect: Dialect) -> bool:
    """Whether its classes have no names but their numbers."""
    return dialect.name == PLAIN.name and all(map(str.isdecimal, dialect.classes))


def _target_numbers(rows: Rows) -> np.ndarray:
    numbers = rows.column(8, -1)
    return np.unique(numbers[(rows.column(7, 1) != 0) & (numbers != -1)])


def with_labels(dialect: Dialect, labels: Path | None) -> Dialect:
    """``dialect`` with the classes that a ``labels.txt`` lists, or with a single one."""
    names = [name.strip() for name in read_text(labels).splitlines() if name.strip()] if labels else []
    check_limit(len(names), MAX_CLASSES, f'{labels}: the number of classes', 'List one class a line.')
    if len(set(names)) < len(names):
        raise MmltError(f'{labels} lists a class twice. Give each line its own name.')
    classes = tuple(names) or (UNNAMED,)
    return replace(dialect, classes=classes, categories=range(1, len(classes) + 1))


def read_annotations(rows: Rows, dialect: Dialect) -> Annotations:
    """The ground truth in ``rows``."""
    if not len(rows):
        logger.warning('%s is empty. If its video has objects, export it again.', rows.path)
    active = rows.bounded(7, 'flag') != 0
    if has_numbered_classes(dialect) and dialect.categories is None:
        categories = rows.whole(8, 'class')
        numbers = np.array(dialect.classes, np.int64)
        labels = np.where(np.isin(categories, numbers), numbers.searchsorted(categories), -1)
    else:
        categories = _categories(rows, dialect)
        labels = np.where((categories >= 1) & (categories <= len(dialect.classes)), categories - 1, -1)
    if len(rows) and not (active & (labels >= 0)).any():
        if not active.any():
            rows.refuse(~active, 7, 'column 7 is {} in every row, which means ignore. Write 1 for a target.')
        rows.refuse(active, 8, f'class {{}} is no target in {dialect.name}, nor is any row. {_OTHER_DIALECT}')
    if not dialect.regions and (unused := active & (labels < 0)).any():
        logger.warning(rows.describe(unused, 8, f'{dialect.name} leaves class {{}} out. {_OTHER_DIALECT}'))
    return Annotations(
        frames=rows.frames,
        ids=rows.column(2),
        boxes=rows.boxes(),
        labels=np.where(active, labels, -1),
        categories=categories,
        visibility=_visibility(rows, dialect),
        locate=rows.checks.locate,
    )


def _categories(rows: Rows, dialect: Dialect) -> np.ndarray:
    valid = dialect.categories
    if valid is None or (len(dialect.classes) == 1 and (rows.column(8, -1) == -1).all()):
        return np.ones(len(rows), np.int64)
    categories = rows.whole(8, 'class', remedy=_WORLD_COORDINATES)
    remedy = 'Number them by their line in labels.txt, from 1.' if dialect.name == 'cvat' else _OTHER_DIALECT
    rows.refuse(
        (categories != -1) & ((categories < valid.start) | (categories >= valid.stop)),
        8,
        f'class {{}} is not among the {valid.start} to {valid[-1]} of {dialect.name}. {remedy}',
    )
    return categories


def _visibility(rows: Rows, dialect: Dialect) -> np.ndarray | None:
    if not dialect.has_visibility:
        return None
    values = rows.bounded(9, 'visibility', default=-1)
    # Unless a visibility was annotated, CVAT writes 0 for a box that is ticked as occluded, and else 1.
    # That tick says that some of the object is hidden, not how much.
    if dialect.name in ('cvat', PLAIN.name) and np.isin(values, (0, 1)).all():
        return None
    return np.where(values < 0, np.nan, values)
