"""``events.csv``."""

import csv
from collections.abc import Sequence
from itertools import repeat
from typing import TextIO

import numpy as np

from mmlt.apis.review.findings import CHANGES, Finding
from mmlt.core.review import CAUSES
from mmlt.core.review.histories import NONE
from mmlt.core.spreadsheets import as_text

_COLUMNS = (
    *('sequence', 'frame', 'kind', 'true_id', 'predicted_id', 'previous_id', 'other_id', 'length', 'group'),
    *('cause', 'class', 'last_frame', 'gap', 'track_length', 'idf1_errors', 'left', 'top', 'width', 'height'),
)
_ROWS_AT_ONCE = 2**16


class EventTable:
    """Writes events as CSV, with frames counted from 1 as in result files.

    Args:
        file: Open for text, with ``newline=''``.
        results: The names of the results. With two, the columns ``result`` and ``change`` are added.
        head_threshold: A track with more boxes than this is a head track.
    """

    def __init__(self, file: TextIO, results: Sequence[str], head_threshold: int) -> None:
        self._writer = csv.writer(file, lineterminator='\n')
        self._results, self._head_threshold = results, head_threshold
        self._writer.writerow([*_COLUMNS, 'result', 'change'] if len(results) > 1 else _COLUMNS)

    def write(self, sequence: str, finding: Finding) -> None:
        """Add a finding's events, in the order of time."""
        order, changes = np.argsort(finding.errors.events.frames, kind='stable'), finding.changes
        for start in range(0, len(order), _ROWS_AT_ONCE):
            rows = order[start : start + _ROWS_AT_ONCE]
            events = finding.errors.events[rows]
            corners, sizes = events.boxes[:, :2], events.boxes[:, 2:] - events.boxes[:, :2]
            ids = events.true_ids, events.predicted_ids, events.previous_ids, events.other_ids
            columns = [
                repeat(as_text(sequence)),
                (events.frames + 1).tolist(),
                _names([cause.kind for cause in CAUSES], events.causes),
                *map(_or_blank, ids),
                events.lengths.tolist(),
                np.where(events.track_lengths > self._head_threshold, 'head', 'tail').tolist(),
                _names([cause.name for cause in CAUSES], events.causes),
                repeat(as_text(finding.errors.name)),
                (events.last_frames + 1).tolist(),
                _or_blank(events.gaps),
                events.track_lengths.tolist(),
                events.identity_errors.tolist(),
                *np.hstack([corners, sizes]).round().astype(np.int64).T.tolist(),
            ]
            if len(self._results) > 1:
                columns += [repeat(as_text(self._results[finding.result])), _names(CHANGES, changes[rows])]
            self._writer.writerows(zip(*columns, strict=False))


def _names(names: Sequence[str], indices: np.ndarray) -> list[str]:
    return np.array(names, object)[indices].tolist()


def _or_blank(numbers: np.ndarray) -> list[int | None]:
    cells = numbers.astype(object)
    cells[numbers == NONE] = None
    return cells.tolist()
