"""The sparse table of annotations and predictions that overlap.

`mmlt.core.boxes.overlaps` sweeps one frame at a time, in Numba. This sweep takes a whole sequence at once in
NumPy, since loading Numba takes longer than scoring MOT17.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mmlt.core.limits import MAX_OVERLAPS, check_limit
from mmlt.core.structures import BoxTable

EPSILON = np.finfo(float).eps
MIN_IOU = 0.5  # For CLEAR, the identity metrics and the ignore rules.
_DENSE = 40  # Pairs for each true box.
_BATCH = 2**16  # Pairs at a time, which keeps the work in the processor's cache.


class Side(NamedTuple):
    """The annotations or the predictions: (N,) ascending frames and (N,) indices of tracks."""

    frames: np.ndarray
    tracks: np.ndarray

    def select(self, rows: np.ndarray | slice) -> Self:
        """The boxes of a mask or a slice."""
        return type(self)(self.frames[rows], self.tracks[rows])


class Terms(NamedTuple):
    """The terms of one sum, such as the number of matches: (K,) true tracks and what each adds, (K, ...)."""

    tracks: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of a true and a predicted box in the same frame, sorted by the true box.

    A *link* is a true track together with a predicted one. Indices are int32, to save memory.

    Attributes:
        truth: All true boxes, paired or not.
        predicted: All predicted boxes.
        rows: (P,) indices into ``truth``.
        columns: (P,) indices into ``predicted``.
        ious: (P,), above 0.
        links: (P,) indices into ``link_tracks``.
        link_tracks: (2, L) true and predicted track of each link.
    """

    truth: Side
    predicted: Side
    rows: np.ndarray
    columns: np.ndarray
    ious: np.ndarray
    links: np.ndarray
    link_tracks: np.ndarray

    @classmethod
    def between(cls, truth: BoxTable, predicted: BoxTable) -> Self:
        """Find all pairs that overlap."""
        rows, columns, ious = map(np.concatenate, zip(*_overlaps(truth, predicted), strict=True))
        true_tracks, predicted_tracks = rank(truth.ids + 1)[1], rank(predicted.ids + 1)[1]
        width = predicted_tracks.max(initial=0) + 1
        keys, links = rank((true_tracks * np.int64(width)).take(rows) + predicted_tracks.take(columns))
        sides = Side(truth.frames, true_tracks), Side(predicted.frames, predicted_tracks)
        return cls(*sides, rows, columns, ious, links, np.array(np.divmod(keys, width)))

    @cached_property
    def close(self) -> Self:
        """The pairs that overlap enough to be a match for CLEAR and the ignore rules."""
        return self.where(self.ious >= MIN_IOU - EPSILON)

    @property
    def is_dense(self) -> bool:
        """Whether boxes are piled on each other, so that each has dozens of pairs."""
        return len(self.rows) > _DENSE * len(self.truth.frames)

    def of_rows(self, rows: slice) -> slice:
        """Where the pairs of a range of true boxes are."""
        # With keys of another type, NumPy would first convert all the rows.
        return slice(*self.rows.searchsorted(np.array((rows.start, rows.stop), self.rows.dtype)))

    def batches(self) -> Iterator[Self]:
        """The pairs in parts of whole frames, each with its own boxes. Small parts need little memory."""
        firsts = sorted(set(self.truth.frames[self.rows[::_BATCH]]))
        for span in pairwise([*firsts, np.iinfo(np.int64).max]):
            true, predicted = (
                slice(*side.frames.searchsorted(span)) for side in (self.truth, self.predicted)
            )
            part = self._pick(self.of_rows(true))
            yield replace(
                part,
                truth=self.truth.select(true),
                predicted=self.predicted.select(predicted),
                rows=part.rows - int(true.start),
                columns=part.columns - int(predicted.start),
            )

    def where(self, mask: np.ndarray) -> Self:
        """The same boxes, with only the pairs of a (P,) mask."""
        return self._pick(np.flatnonzero(mask))

    def _pick(self, kept: np.ndarray | slice) -> Self:
        return replace(
            self, **{key: getattr(self, key)[kept] for key in ('rows', 'columns', 'ious', 'links')}
        )

    def among(self, truth: np.ndarray, predicted: np.ndarray) -> Self:
        """Only the boxes of two masks, and the pairs between them."""
        if truth.all() and predicted.all():
            return self
        pairs = self.where(truth.take(self.rows) & predicted.take(self.columns))
        for boxes, kept in (pairs.rows, truth), (pairs.columns, predicted):
            boxes[:] = (np.cumsum(kept, dtype=np.int32) - 1).take(boxes)
        return replace(pairs, truth=self.truth.select(truth), predicted=self.predicted.select(predicted))


def rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of (N,) non-negative integers, ascending, and each value's int32 index among them."""
    top = values.max(initial=0)
    if top > 8 * len(values):
        distinct, ranks = np.unique(values, return_inverse=True)
        return distinct, ranks.astype(np.int32)
    present = np.zeros(top + 1, bool)
    present[values] = True
    distinct, ranks = np.flatnonzero(present), np.empty(top + 1, np.int32)
    ranks[distinct] = np.arange(len(distinct))
    return distinct, ranks.take(values)


def spans(keys: np.ndarray) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each run of equal ``keys``."""
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return pairwise([0, *starts.tolist(), len(keys)] if len(keys) else [])


def expand(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of ``counts`` indices from ``starts``, one after another."""
    indices = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    indices += np.arange(len(indices))
    return indices


def _overlaps(truth: BoxTable, predicted: BoxTable) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of rows, columns and IoUs. Sorted by left edge, the predictions near a box form one stretch."""
    yield np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    order = np.argsort(_on_one_axis(predicted, 0)).astype(np.int32)
    reach = np.maximum.accumulate(_on_one_axis(predicted, 2).take(order))
    starts = np.searchsorted(reach, _on_one_axis(truth, 0))
    stops = np.searchsorted(_on_one_axis(predicted, 0).take(order), _on_one_axis(truth, 2), 'right')
    counts = np.maximum(stops - starts, 0)

    first, second = truth.boxes.T.copy(), predicted.boxes.take(order, axis=0).T.copy()
    first_area, second_area = ((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    found = 0
    for start, stop in spans(np.cumsum(counts) // _BATCH):
        rows = np.repeat(np.arange(start, stop), counts[start:stop])
        columns = expand(starts[start:stop], counts[start:stop])
        heights = _shared_length(first[1::2], second[1::2], rows, columns)
        kept = np.flatnonzero(heights > 0)
        rows, columns = rows.take(kept), columns.take(kept)
        shared = _shared_length(first[::2], second[::2], rows, columns) * heights.take(kept)
        kept = np.flatnonzero(shared > EPSILON)
        rows, columns, shared = rows.take(kept), columns.take(kept), shared.take(kept)
        union = first_area.take(rows) + second_area.take(columns) - shared
        yield rows.astype(np.int32), order.take(columns), shared / union
        found += len(rows)
        check_limit(found, MAX_OVERLAPS, 'the number of overlapping boxes', 'Split the sequence.')


def _on_one_axis(table: BoxTable, edge: int) -> np.ndarray:
    """One x edge of each box in whole pixels, with the frames laid side by side."""
    return (table.frames << 34) + table.boxes[:, edge].astype(np.int64)


def _shared_length(
    first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(P,) lengths that pairs of (2, N) intervals share; negative for those apart."""
    end = np.minimum(first[1].take(rows), second[1].take(columns))
    end -= np.maximum(first[0].take(rows), second[0].take(columns))
    return end
