"""The sparse table of annotations and predictions that overlap.

`mmlt.core.boxes.overlaps` sweeps one frame at a time, in Numba. This sweep takes a whole sequence at once in
NumPy, since loading Numba takes longer than scoring MOT17.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from mmlt.core.limits import MAX_OVERLAPS, check_limit
from mmlt.core.structures import BoxTable
from mmlt.core.threads import map_in_threads

EPSILON = np.finfo(float).eps
MIN_IOU = 0.5  # For CLEAR, the identity metrics and the ignore rules.
_DENSE = 40  # Pairs for each true box.
_BATCH = 2**16  # Pairs at a time, which keeps the work in the processor's cache.
_FRAME_SPACING = 2**34  # Pixels, more than any box that is read can span.
_SWEPT_BOXES = 2**14  # True boxes at a time, likewise.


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


class _Found(NamedTuple):
    """Some of the pairs; see `Pairs`."""

    rows: np.ndarray
    columns: np.ndarray
    ious: np.ndarray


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
        keys, links = rank(gather(true_tracks * np.int64(width), rows) + gather(predicted_tracks, columns))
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
        for span in _stretches(self.truth.frames[self.rows[::_BATCH]]):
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
        pairs = self.where(gather(truth, self.rows) & gather(predicted, self.columns))
        for boxes, kept in (pairs.rows, truth), (pairs.columns, predicted):
            boxes[:] = gather(np.cumsum(kept, dtype=np.int32) - 1, boxes)
        return replace(pairs, truth=self.truth.select(truth), predicted=self.predicted.select(predicted))


def gather(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """``values[indices]`` for indices that are known to be in range. Not checking them halves the time."""
    return values.take(indices, mode='wrap')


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
    return distinct, gather(ranks, values)


def stable_order(values: np.ndarray) -> np.ndarray:
    """``np.argsort(values, kind='stable')`` for non-negative int32. A plain sort is several times as fast."""
    return np.sort(values.astype(np.int64) << 32 | np.arange(len(values))) & 0xFFFFFFFF


def spans(keys: np.ndarray) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each run of equal ``keys``."""
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return pairwise([0, *starts.tolist(), len(keys)] if len(keys) else [])


def expand(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of ``counts`` indices from ``starts``, one after another."""
    indices = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    indices += np.arange(len(indices))
    return indices


def _overlaps(truth: BoxTable, predicted: BoxTable) -> list[_Found]:
    """All pairs, in batches. Two threads share the frames."""

    def sweep(frames: tuple[int, int]) -> list[_Found]:
        true, other = (slice(*table.frames.searchsorted(frames)) for table in (truth, predicted))
        return list(_within_limit(_sweep(truth, true, predicted, other)))

    nothing = _Found(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    with closing(map_in_threads(sweep, _stretches(truth.frames[::_SWEPT_BOXES]))) as parts:
        return [nothing, *_within_limit(chain.from_iterable(parts))]


def _sweep(truth: BoxTable, true: slice, predicted: BoxTable, other: slice) -> Iterator[_Found]:
    """The pairs between two ranges of boxes. Sorted by left edge, those near a true box form one stretch."""
    true_lefts, true_rights = _on_one_axis(truth, true)
    lefts, rights = _on_one_axis(predicted, other)
    order = np.argsort(lefts)
    by_left = np.argsort(true_lefts)  # Searching for keys in order is quicker.
    starts, stops = np.empty((2, len(by_left)), np.intp)
    starts[by_left] = np.maximum.accumulate(rights.take(order)).searchsorted(true_lefts.take(by_left))
    stops[by_left] = lefts.take(order).searchsorted(true_rights.take(by_left), 'right')
    counts = np.maximum(stops - starts, 0)

    order += other.start
    first, second = truth.boxes[true].T.copy(), predicted.boxes.take(order, axis=0).T.copy()
    first_area, second_area = ((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    for start, stop in spans(np.cumsum(counts) // _BATCH):
        rows = np.repeat(np.arange(start, stop), counts[start:stop])
        columns = expand(starts[start:stop], counts[start:stop])
        heights = _shared_length(first[1::2], second[1::2], rows, columns)
        kept = np.flatnonzero(heights > 0)
        rows, columns, heights = (gather(values, kept) for values in (rows, columns, heights))
        shared = _shared_length(first[::2], second[::2], rows, columns) * heights
        kept = np.flatnonzero(shared > EPSILON)
        rows, columns, shared = (gather(values, kept) for values in (rows, columns, shared))
        union = gather(first_area, rows) + gather(second_area, columns) - shared
        yield _Found(
            (rows + true.start).astype(np.int32), gather(order, columns).astype(np.int32), shared / union
        )


def _within_limit(batches: Iterable[_Found]) -> Iterator[_Found]:
    count = 0
    for batch in batches:
        count += len(batch.rows)
        check_limit(count, MAX_OVERLAPS, 'the number of overlapping boxes', 'Split the sequence.')
        yield batch


def _stretches(firsts: np.ndarray) -> Iterator[tuple[int, int]]:
    """The (start, stop) of the stretches of frames that begin at ``firsts``. The last has no end."""
    return pairwise([*sorted(set(firsts.tolist())), np.iinfo(np.int64).max])


def _on_one_axis(table: BoxTable, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    """The left and the right edges of some boxes in whole pixels, with the frames laid side by side."""
    origins, boxes = table.frames[rows] * _FRAME_SPACING, table.boxes[rows]
    return origins + boxes[:, 0].astype(np.int64), origins + boxes[:, 2].astype(np.int64)


def _shared_length(
    first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(P,) lengths that pairs of (2, N) intervals share; negative for those apart."""
    end = np.minimum(gather(first[1], rows), gather(second[1], columns))
    end -= np.maximum(gather(first[0], rows), gather(second[0], columns))
    return end
