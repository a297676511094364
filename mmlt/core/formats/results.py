"""Result and detection files: ``frame, id, left, top, width, height, score, class, -1, -1``.

The class counts from 1, and is -1 where there is only one. Several classes are named in `CLASS_FILE` beside
the results, so that they can be scored against data that lists them in another order.
"""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.layouts import copies_of
from mmlt.core.formats.rows import Rows
from mmlt.core.formats.text import read_text
from mmlt.core.sequence import Sequence, relabel
from mmlt.core.structures import BoxTable, Tracks

logger = logging.getLogger(__name__)

CLASS_FILE = 'mmlt-classes.json'
FORMAT_VERSION = 1
_ROW = '%d,%d,%.3f,%.3f,%.3f,%.3f,%.4f,%d,-1,-1\n'


def find_results(path: Path, sequence: Sequence) -> Path:
    """The file of ``sequence`` in the folder ``path``, under any name that its benchmark gives it."""
    for name in sequence.name, *copies_of(sequence.name):
        if (path / f'{name}.txt').is_file():
            return path / f'{name}.txt'
    raise MmltError(f'{path / sequence.name}.txt does not exist. Each sequence needs a file, even if empty.')


def read_results(path: str | Path, sequence: Sequence | None = None, frame_offset: int = 0) -> BoxTable:
    """Read a tracker's output.

    Args:
        path: The file.
        sequence: If given, frames are checked against it and labels index its classes (-1 for others).
        frame_offset: Added to the frame numbers, to make the first frame 1.
    """
    rows = _open(Path(path), sequence, frame_offset)
    ids, labels = rows.whole(2, 'id'), _labels(rows, sequence)
    rows.refuse(ids < 0, 2, 'id {} means no track. Turn detections into tracks with `mmlt associate`.')
    rows.check_unique(ids, labels)
    return rows.table(ids, rows.bounded(7, 'score'), labels)


def read_detections(path: str | Path, sequence: Sequence | None = None, frame_offset: int = 0) -> BoxTable:
    """Read a detector's output, as `read_results` does but without ids."""
    rows = _open(Path(path), sequence, frame_offset)
    labels = _labels(rows, sequence) if (rows.column(8, -1) != -1).any() else np.zeros(len(rows), np.int64)
    return rows.table(np.full(len(rows), -1), rows.bounded(7, 'score'), labels)


def _open(path: Path, sequence: Sequence | None, offset: int) -> Rows:
    if not path.is_file():
        raise MmltError(f'{path} does not exist. Each sequence needs a file, even if empty.')
    rows = Rows(path, offset, '--input-frame-offset')
    if sequence and not sequence.open_ended:
        rows.check_frames(range(sequence.length))
    return rows


def _labels(rows: Rows, sequence: Sequence | None) -> np.ndarray:
    column = rows.column(8, -1)
    numbered = len(rows) > 0 and bool(((column >= 1) & (column == np.floor(column))).all())
    if sequence is None:
        return rows.whole(8, 'class') - 1 if numbered else np.zeros(len(rows), np.int64)
    names = (_read_classes(rows.path.parent) if numbered else None) or sequence.dialect.classes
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


def _read_classes(folder: Path) -> tuple[str, ...] | None:
    path = folder / CLASS_FILE
    if not path.is_file():
        return None
    try:
        stored = json.loads(read_text(path))
        if stored['version'] == FORMAT_VERSION:
            return tuple(map(str, stored['classes']))
    except (ValueError, KeyError, TypeError):
        pass
    raise MmltError(f"{path} is damaged, or from a newer mmlt. Delete it to use the data's class numbers.")


class ResultWriter:
    """Writes a result file frame by frame, so that it is whole whenever tracking stops.

    Args:
        path: The file. Earlier results there are replaced; anything else is refused.
        classes: The names that labels index.
    """

    def __init__(self, path: str | Path, classes: Iterable[str]) -> None:
        from mmlt.core.files import atomic_path

        path, names = Path(path), list(classes)
        _protect_sources(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._has_classes = len(names) > 1
        if self._has_classes:
            with atomic_path(path.with_name(CLASS_FILE)) as scratch:
                scratch.write_text(json.dumps({'version': FORMAT_VERSION, 'classes': names}) + '\n')
        self._file = path.open('w', newline='')

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def write(self, frame: int | np.ndarray, tracks: Tracks | BoxTable) -> None:
        """Append the tracks of one frame, or rows with (N,) frames."""
        rows = np.empty((len(tracks), 8), object)
        boxes = np.asarray(tracks.boxes, np.float64)
        rows[:, 0], rows[:, 1], rows[:, 6] = frame + 1, tracks.ids, tracks.scores
        rows[:, 2:4], rows[:, 4:6] = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
        rows[:, 7] = tracks.labels + 1 if self._has_classes else -1
        self._file.write(_ROW * len(rows) % tuple(rows.ravel()))
        self._file.flush()


def write_results(path: str | Path, table: BoxTable, classes: Iterable[str]) -> None:
    """Write a whole result file; see `ResultWriter`."""
    batch = 10_000
    with ResultWriter(path, classes) as writer:
        for start in range(0, len(table), batch):
            rows = table[start : start + batch]
            writer.write(rows.frames, rows)


def _protect_sources(path: Path) -> None:
    real = path.resolve()
    folder = real.parent
    among_annotations = (folder / 'gt.txt').exists() or (
        folder.name == 'annotations' and (folder.parent / 'sequences').is_dir()
    )
    if among_annotations or real.name in ('gt.txt', 'det.txt'):
        raise MmltError(f'{path} would be among your annotations. Write results to another folder.')
    if real.is_file():
        with real.open('rb') as file:
            first = file.readline(1000).replace(b' ', b'').strip().split(b',')
        if real.stat().st_size and (len(first) != 10 or first[1] == b'-1' or first[8:] != [b'-1', b'-1']):
            raise MmltError(f'{path} exists and holds no tracking results. Write to another folder.')
