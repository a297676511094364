"""The six columns that annotation, detection and result files share, and their checks."""

import sys
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.text import locate, read_columns
from mmlt.core.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE, MAX_FRAMES, MAX_ID
from mmlt.core.structures import BoxTable


class Rows:
    """The rows of one file, in its order, so that a fault can be traced to its line.

    Args:
        path: The file.
        offset: Added to each frame number, after which the first frame of a sequence is 1.
        option: The option that sets ``offset``, for messages.
    """

    def __init__(self, path: Path, offset: int = 0, option: str = '--frame-offset') -> None:
        self.path, self._offset, self._option = path, offset, option
        self._columns = read_columns(path)
        self.width = len(self._columns)
        numbers = self.whole(1, 'frame', MAX_FRAMES)
        self.frames = numbers + (offset - 1)
        self.refuse(numbers < 0, 1, 'frame {} is negative. Number the frames from 1.')
        shift = f'If the file counts from 0, pass {option} 1.' if offset == 0 else f'Check {option}.'
        self.refuse(self.frames < 0, 1, f'frame {{}} is before the first, which is 1. {shift}')
        self.refuse(self.frames >= MAX_FRAMES, 1, f'frame {{}} is shifted past the limit. Check {option}.')
        self._order = np.argsort(self.frames, kind='stable')
        self.check_crowding(np.ones(len(self), bool), MAX_BOXES_PER_FRAME, 'boxes')

    def __len__(self) -> int:
        return len(self._columns[0])

    def column(self, column: int, default: float = np.nan) -> np.ndarray:
        """(N,) values of a column, counted from 1, or ``default`` where the file ends before it."""
        return self._columns[column - 1] if column <= self.width else np.full(len(self), float(default))

    def bounded(
        self, column: int, what: str, limit: float = sys.float_info.max, default: float = 1
    ) -> np.ndarray:
        """(N,) values of a column, which must be finite and no larger than ``limit``."""
        values = np.ascontiguousarray(self.column(column, default))
        if not -limit <= values.min(initial=0) <= values.max(initial=0) <= limit:
            self.refuse(~np.isfinite(values), column, f'the {what} is {{}}. Correct or delete the row.')
            beyond = (values < -limit) | (values > limit)
            self.refuse(beyond, column, f'{what} {{}} is past the limit of {limit:,}. Correct it.')
        return values

    def whole(self, column: int, what: str, limit: int = MAX_ID, remedy: str = 'Correct it.') -> np.ndarray:
        """(N,) int64 values of a column, which must be whole numbers; -1 if it is missing."""
        values = self.bounded(column, what, limit, default=-1)
        integers = values.astype(np.int64, copy=False)
        self.refuse(integers != values, column, f'{what} {{}} is not a whole number. {remedy}')
        return integers

    def describe(self, rows: np.ndarray, column: int, fault: str) -> str | None:
        """A message on the first of ``rows`` (a mask or indices), with its value in place of ``{}``."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if not len(rows):
            return None
        row = int(rows.min())
        return f'{locate(self.path, row)}: ' + fault.replace('{}', f'{self.column(column, -1)[row]:.16g}', 1)

    def refuse(self, rows: np.ndarray, column: int, fault: str) -> None:
        """Raise what `describe` says, if there are any such rows."""
        if message := self.describe(rows, column, fault):
            raise MmltError(message)

    def check_frames(self, frames: range) -> None:
        """Refuse rows outside the ``frames`` of their sequence."""
        outside = (self.frames < frames.start) | (self.frames >= frames.stop)
        if outside.any():
            shift = frames.start - self.frames.min() + self._offset
            fits = np.ptp(self.frames) < len(frames)
            self.refuse(
                outside,
                1,
                f'frame {{}} is outside the sequence, which has frames {frames.start + 1} to {frames.stop}. '
                'Check that the file belongs to it, and seqLength in seqinfo.ini'
                + (f'; or shift the frames with {self._option} {shift}.' if fits else '.'),
            )

    def check_crowding(self, counted: np.ndarray, limit: int, what: str) -> None:
        """Refuse a frame with more than ``limit`` of the rows in the mask ``counted``."""
        rows = self._order[counted.take(self._order)]
        frames = self.frames.take(rows)
        beyond = rows[limit:][frames[limit:] == frames[:-limit]]
        self.refuse(beyond, 1, f'frame {{}} has more {what} than the limit of {limit:,}. Leave some out.')

    def check_unique(self, ids: np.ndarray, labels: np.ndarray) -> None:
        """Refuse an id that one class has twice in a frame. Negative ids and labels are exempt."""
        rows = np.flatnonzero((ids >= 0) & (labels >= 0))
        # Sorting one number is quicker than sorting three, and all but always shows that nothing repeats.
        if np.diff(np.sort((ids * MAX_FRAMES + self.frames).take(rows))).all():
            return
        keys = [column[rows] for column in (labels, self.frames, ids)]
        order = np.lexsort(keys)
        again = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
        self.refuse(rows[order[1:][again]], 2, 'id {} is in this frame twice. Give each object its own id.')

    def table(self, ids: np.ndarray, scores: np.ndarray, labels: np.ndarray, **more: np.ndarray) -> BoxTable:
        """The boxes and the given (N,) columns, sorted by frame."""
        boxes = np.empty((len(self), 4))
        for place, what in enumerate(('left edge', 'top edge', 'width', 'height')):
            boxes[:, place] = self.bounded(place + 3, what, MAX_COORDINATE).take(self._order)
        boxes[:, 2] += boxes[:, 0]
        boxes[:, 3] += boxes[:, 1]
        columns = dict(frames=self.frames, ids=np.maximum(ids, -1), scores=scores, labels=labels, **more)
        return BoxTable(boxes=boxes, **{name: column.take(self._order) for name, column in columns.items()})
