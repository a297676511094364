"""What happens to the boxes of one side, true or predicted, along each of its tracks."""

from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.counting import MatchedClass
from mmlt.core.structures import BoxTable

NONE = -1  # In place of an index or an id.


def pick(values: np.ndarray, indices: np.ndarray, missing: int = NONE) -> np.ndarray:
    """``values[indices]``, with ``missing`` where an index is `NONE`."""
    picked = np.full((*indices.shape, *values.shape[1:]), missing, values.dtype)
    exists = indices != NONE
    picked[exists] = values[indices[exists]]
    return picked


class Runs(NamedTuple):
    """Stretches of boxes that follow each other in one track.

    Attributes:
        members: (B,) indices of the boxes, run after run.
        starts: (R,) where each run starts in ``members``.
        lengths: (R,) its number of boxes.
    """

    members: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        """(R,) index of each run's first box."""
        return self.members[self.starts]

    @property
    def lasts(self) -> np.ndarray:
        """(R,) index of each run's last box."""
        return self.members[self.starts + self.lengths - 1]

    @property
    def owners(self) -> np.ndarray:
        """(B,) the run of each of ``members``."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)

    def spread(self, values: np.ndarray, boxes: int) -> np.ndarray:
        """For each of the side's ``boxes``, its run's entry in the (R,) ``values``, or `NONE`."""
        spread = np.full(boxes, NONE)
        spread[self.members] = values[self.owners]
        return spread

    def count_in(self, mask: np.ndarray) -> np.ndarray:
        """(R,) how many boxes of each run are in a mask over all boxes of the side."""
        return np.bincount(self.owners[mask[self.members]], minlength=len(self.starts))


class History:
    """The N scored boxes of one side, in the order of their frames.

    Attributes:
        table: The boxes.
        partners: (N,) index of the other side's box that CLEAR matches to each, or `NONE`.
        matched: (N,) mask of the boxes with a partner.
        credited: (N,) mask of the boxes that IDF1 counts as correct.
        ids: (T,) ascending ids of the tracks.
        tracks: (N,) indices into ``ids``.
        lengths: (T,) boxes in each track.
        order: (N,) indices of the boxes, by track and then by time.
        stride: The step between annotated frames.
        last_match: (N,) index of the track's latest matched box before this one, or `NONE`.
        next_match: (N,) index of its first matched box after this one, or `NONE`.
    """

    def __init__(
        self, table: BoxTable, matched: np.ndarray, partners: np.ndarray, credited: np.ndarray, stride: int
    ) -> None:
        self.table = table
        self.partners = np.full(len(table), NONE, np.int32)
        self.partners[matched] = partners
        self.matched = self.partners != NONE
        self.credited = np.zeros(len(table), bool)
        self.credited[credited] = True

        self.order = np.argsort(table.ids, kind='stable').astype(np.int32)
        sorted_ids = table.ids[self.order]
        is_first = np.diff(sorted_ids, prepend=NONE) != 0
        self.ids = sorted_ids[is_first]
        self.tracks = np.empty(len(table), np.int32)
        self.tracks[self.order] = np.cumsum(is_first) - 1
        self.lengths = np.bincount(self.tracks)
        self.stride = stride
        self._keys = _key(self.tracks, table.frames)[self.order]
        self.last_match = self._nearest_match(self.order)
        self.next_match = self._nearest_match(self.order[::-1])

    @classmethod
    def both(cls, matched_class: MatchedClass) -> tuple['History', 'History']:
        """The histories of a class's true boxes and of its predictions."""
        scored, (_, _, clear, identity) = matched_class
        stride = max(int(np.gcd.reduce(np.diff(scored.truth.frames))), 1)
        return (
            cls(scored.truth[scored.targets], clear.rows, clear.columns, identity.rows, stride),
            cls(scored.predicted[scored.counted], clear.columns, clear.rows, identity.columns, stride),
        )

    def find(self, ids: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The index of the box that each of ``ids`` has in each of ``frames``, or `NONE`. They broadcast."""
        tracks = _place_in(self.ids, ids)
        return pick(self.order, _place_in(self._keys, _key(tracks, frames)))

    def length_of(self, ids: np.ndarray) -> np.ndarray:
        """The number of boxes in the track of each of ``ids``; 0 for an unknown one."""
        return pick(self.lengths, _place_in(self.ids, ids), 0)

    def runs(self, mask: np.ndarray, labels: np.ndarray | None = None) -> Runs:
        """The boxes of an (N,) mask, cut wherever the track has a gap, or (N,) ``labels`` change."""
        places = np.flatnonzero(mask[self.order])
        members = self.order[places]
        is_start = np.ones(len(members), bool)
        is_start[1:] = (np.diff(places) > 1) | (np.diff(self._keys[places]) > self.stride)
        if labels is not None:
            is_start[1:] |= np.diff(labels[members]) != 0
        starts = np.flatnonzero(is_start)
        return Runs(members, starts, np.diff(starts, append=len(members)))

    def _nearest_match(self, order: np.ndarray) -> np.ndarray:
        """(N,) index of the last matched box of the same track that comes before each box in ``order``."""
        latest = np.maximum.accumulate(np.where(self.matched[order], np.arange(len(order)), NONE))
        before = np.full(len(order), NONE, np.int32)
        before[order[1:]] = pick(order, latest[:-1])
        before[self.tracks[before] != self.tracks] = NONE
        return before


def _key(tracks: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return (tracks.astype(np.int64) << 32) + frames


def _place_in(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of each of ``values`` in ``ascending``, or `NONE`."""
    if not len(ascending):
        return np.full(values.shape, NONE)
    places = np.minimum(ascending.searchsorted(values), len(ascending) - 1)
    return np.where(ascending[places] == values, places, NONE)
