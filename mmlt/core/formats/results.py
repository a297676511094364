"""Result and detection files: ``frame, id, left, top, width, height, score, class, -1, -1``.

The class counts from 1, and is -1 where there is only one. Several classes are named in `CLASS_FILE` beside
the results, so that they can be scored against data that lists them in another order.
"""

import json
import logging
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.copies import copies_of
from mmlt.core.formats.rows import Rows
from mmlt.core.formats.text import read_text
from mmlt.core.outputs import record_of
from mmlt.core.sequence import VideoSequence, relabel
from mmlt.core.structures import BoxTable

logger = logging.getLogger(__name__)

CLASS_FILE = 'mmlt-classes.json'
FORMAT_VERSION = 1


def find_results(path: Path, sequence: VideoSequence) -> Path:
    """The file of ``sequence`` in the folder ``path``, under any name that its benchmark gives it."""
    for name in sequence.name, *copies_of(sequence.name):
        if (path / f'{name}.txt').is_file():
            return path / f'{name}.txt'
    raise MmltError(f'{path / sequence.name}.txt does not exist. Each sequence needs a file, even if empty.')


def read_results(path: str | Path, sequence: VideoSequence | None = None, frame_offset: int = 0) -> BoxTable:
    """Read a tracker's output.

    Args:
        path: The file.
        sequence: If given, frames are checked against it and labels index its classes (-1 for others).
        frame_offset: Added to the frame numbers, to make the first frame 1.
    """
    rows = _open(Path(path), sequence, frame_offset)
    ids, labels = rows.whole(2, 'id'), _labels(rows, sequence)
    rows.refuse(ids < 0, 2, 'id {} means no track. Turn detections into tracks with `mmlt associate`.')
    rows.checks.unique(rows.frames, ids, labels)
    return rows.table(ids, rows.bounded(7, 'score'), labels)


def read_detections(
    path: str | Path, sequence: VideoSequence | None = None, frame_offset: int = 0
) -> BoxTable:
    """Read a detector's output, as `read_results` does but without ids."""
    rows = _open(Path(path), sequence, frame_offset)
    labels = _labels(rows, sequence) if (rows.column(8, -1) != -1).any() else np.zeros(len(rows), np.int64)
    return rows.table(np.full(len(rows), -1), rows.bounded(7, 'score'), labels)


def _open(path: Path, sequence: VideoSequence | None, offset: int) -> Rows:
    if not path.is_file():
        raise MmltError(f'{path} does not exist. Each sequence needs a file, even if empty.')
    rows = Rows(path, offset, '--input-frame-offset')
    if sequence and not sequence.open_ended:
        rows.check_frames(range(sequence.length))
    return rows


def _labels(rows: Rows, sequence: VideoSequence | None) -> np.ndarray:
    column = rows.column(8, -1)
    numbered = len(rows) > 0 and bool(((column >= 1) & (column == np.floor(column))).all())
    if sequence is None:
        return rows.whole(8, 'class') - 1 if numbered else np.zeros(len(rows), np.int64)
    names = (_read_classes(rows.path) if numbered else None) or sequence.dialect.classes
    if len(names) == 1 and numbered and column.min() == 1 < column.max():
        logger.warning('%s: using class 1 only, as the data has one class.', rows.path)
        return np.where(column == 1, 0, -1)
    if len(sequence.classes) == 1 and (len(names) == 1 or (column == -1).all()):
        return np.zeros(len(rows), np.int64)
    numbers = rows.whole(8, 'class')
    rows.refuse(
        ((numbers < 1) | (numbers > len(names))) & ~np.isin(numbers, sequence.dialect.regions),
        8,
        f'class {{}} is not among the {len(names)} classes ({", ".join(names)}). Number them from 1 in '
        'column 8, or score a tracker of one class with --classes NAME.',
    )
    return relabel(np.where(numbers > len(names), -1, numbers - 1), names, sequence.classes)


def _read_classes(results: Path) -> tuple[str, ...] | None:
    if record := record_of(results):
        return tuple(record.details['classes'])
    path = results.with_name(CLASS_FILE)
    if not path.is_file():
        return None
    try:
        stored = json.loads(read_text(path))
        if stored['version'] == FORMAT_VERSION:
            return tuple(map(str, stored['classes']))
    except (ValueError, KeyError, TypeError):
        pass
    raise MmltError(f"{path} is damaged, or from a newer mmlt. Delete it to use the data's class numbers.")
