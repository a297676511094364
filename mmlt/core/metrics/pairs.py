"""The sparse table of annotations and predictions that overlap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mmlt.core.limits import MAX_OVERLAPS, check_limit
from mmlt.core.structures import BoxTable

EPSILON = np.finfo(float).eps
MIN_IOU = 0.5  # For CLEAR, the identity metrics and the ignore rules.
_BATCH = 2**16  # Candidate pairs at a time, which keeps the work in the processor's cache.


class Side(NamedTuple):
    """The annotations or the predictions: (N,) ascending frames and (N,) indices of tracks."""

    frames: np.ndarray
    tracks: np.ndarray

    def select(self, rows: np.ndarray) -> Self:
        """The boxes of a mask."""
        return type(self)(self.frames[rows], self.tracks[rows])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of a true and a predicted box in the same frame, sorted by the true box.

    A *link* is a true track together with a predicted one.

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
        rows, columns, ious = _overlaps(truth, predicted)
        true_tracks, predicted_tracks = rank(truth.ids + 1)[1], rank(predicted.ids + 1)[1]
        width = predicted_tracks.max(initial=0) + 1
        keys, links = rank((true_tracks * width).take(rows) + predicted_tracks.take(columns))
        sides = Side(truth.frames, true_tracks), Side(predicted.frames, predicted_tracks)
        return cls(*sides, rows, columns, ious, links, np.array(np.divmod(keys, width)))

    def where(self, mask: np.ndarray) -> Self:
        """The same boxes, with only the pairs of a (P,) mask."""
        kept = np.flatnonzero(mask)
        return replace(self, **{k: getattr(self, k).take(kept) for k in ('rows', 'columns', 'ious', 'links')})

    def among(self, truth: np.ndarray, predicted: np.ndarray) -> Self:
        """Only the boxes of two masks, and the pairs between them."""
        if truth.all() and predicted.all():
            return self
        pairs = self.where(truth.take(self.rows) & predicted.take(self.columns))
        return replace(
            pairs,
            truth=self.truth.select(truth),
            predicted=self.predicted.select(predicted),
            rows=(np.cumsum(truth) - 1).take(pairs.rows),
            columns=(np.cumsum(predicted) - 1).take(pairs.columns),
        )


def rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of (N,) non-negative integers, ascending, and each value's index among them."""
    top = values.max(initial=0)
    if top > 8 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.zeros(top + 1, bool)
    present[values] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1).take(values)


def spans(keys: np.ndarray) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each run of equal ``keys``."""
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return pairwise([0, *starts.tolist(), len(keys)] if len(keys) else [])


def expand(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of ``counts`` indices from ``starts``, one after another."""
    indices = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    indices += np.arange(len(indices))
    return indices


def _overlaps(truth: BoxTable, predicted: BoxTable) -> tuple[np.ndarray, ...]:
    """Rows, columns and IoUs. With predictions sorted by left edge, a true box meets one stretch of them."""
    order = np.argsort(_on_one_axis(predicted, 0))
    lefts = _on_one_axis(predicted, 0).take(order)
    reach = np.maximum.accumulate(_on_one_axis(predicted, 2).take(order))
    starts = np.searchsorted(reach, _on_one_axis(truth, 0))
    counts = np.maximum(np.searchsorted(lefts, _on_one_axis(truth, 2), 'right') - starts, 0)

    first, second = truth.boxes.T.copy(), predicted.boxes.T.take(order, axis=1)
    first_area, second_area = ((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    parts, found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))], 0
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
        parts.append((rows, order.take(columns), shared / union))
        found += len(rows)
        check_limit(found, MAX_OVERLAPS, 'the number of overlapping boxes', 'Split the sequence.')
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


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
