"""Detections with embeddings, in a NumPy archive.

``<sequence>.detections`` has rows of ``frame, x1, y1, x2, y2, score`` and, optionally, ``class``. Frames and
classes count from 1. ``<sequence>.embeddings``, if present, has a vector for each row.
"""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.checks import RowChecks, check_units
from mmlt.core.formats.class_numbers import ClassNumbers
from mmlt.core.formats.copies import copies_of
from mmlt.core.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE, MAX_FRAMES, MAX_NPZ_BYTES, check_limit
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable


def read_archive(path: Path, sequence: VideoSequence, frame_offset: int = 0) -> tuple[BoxTable, ClassNumbers]:
    """One sequence's detections, unlabelled and in the archive's order, and their class numbers."""
    name, rows, embeddings = _load(path, sequence)

    def refuse(bad: np.ndarray, fault: str) -> None:
        if bad.any():
            raise MmltError(f'{path}: row {bad.argmax() + 1} of {name} {fault}')

    if rows.ndim != 2 or rows.shape[1] not in (6, 7):
        raise MmltError(f'{path}: {name} has shape {rows.shape}. Give rows of frame, x1, y1, x2, y2, score.')
    refuse(~(np.abs(rows) <= MAX_COORDINATE).all(axis=1), 'is not finite, or is too large. Delete it.')
    frames = rows[:, 0] + (frame_offset - 1)
    length = MAX_FRAMES if sequence.open_ended else sequence.length
    is_outside = (frames < 0) | (frames >= length) | (frames != np.floor(frames))
    refuse(is_outside, f'is not in frames 1 to {length}. Number frames as in the full sequence.')
    crowd = int(np.unique(frames, return_counts=True)[1].max(initial=0))
    check_limit(crowd, MAX_BOXES_PER_FRAME, f'{path}: the number of boxes in a frame', 'Drop the weakest.')

    if embeddings is not None:
        if embeddings.ndim != 2 or len(embeddings) != len(rows):
            raise MmltError(
                f'{path}: the embeddings of {name} have shape {embeddings.shape}. Give one a row.'
            )
        norms = np.linalg.norm(embeddings, axis=1)
        refuse(~np.isfinite(norms), 'has an embedding that is not finite. Delete it.')
        embeddings /= np.maximum(norms, 1e-12)[:, None]
    boxes, scores = rows[:, 1:5], rows[:, 5]
    check_units(boxes, None, path)
    is_reversed = (boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])
    refuse(is_reversed, 'ends before it begins. Give corners, and not sizes.')
    unset = np.full(len(rows), -1)
    table = BoxTable(frames.astype(np.int64), unset, boxes, scores, unset, embeddings=embeddings)
    checks = RowChecks(lambda row: f'{path}, row {row + 1} of {name}')
    return table, ClassNumbers(path, rows[:, 6] if rows.shape[1] == 7 else unset, checks)


def _load(path: Path, sequence: VideoSequence) -> tuple[str, np.ndarray, np.ndarray | None]:
    try:
        with path.open('rb') as file, zipfile.ZipFile(file) as packed, np.lib.npyio.NpzFile(file) as archive:
            spellings = sequence.name, *copies_of(sequence.name)
            names = [name for name in spellings if f'{name}.detections' in archive]
            if not names:
                raise MmltError(f'{path} has no array {sequence.name}.detections. Each sequence needs one.')
            rows, vectors = f'{names[0]}.detections', f'{names[0]}.embeddings'
            size = sum(m.file_size for m in packed.infolist() if m.filename.startswith((rows, vectors)))
            check_limit(size, MAX_NPZ_BYTES, f'{path}: the size of {rows} in bytes', 'Drop the weakest rows.')
            embeddings = np.asarray(archive[vectors], np.float32) if vectors in archive else None
            return rows, np.asarray(archive[rows], np.float64), embeddings
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise MmltError(f'{path} is not a complete archive of numbers. Write it with numpy.savez.') from error
