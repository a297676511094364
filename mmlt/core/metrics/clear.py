"""The CLEAR MOT metrics (Bernardin and Stiefelhagen, 2008).

CLEAR goes frame by frame: a match stands while its boxes overlap enough, and IoU decides the rest. To avoid
a loop over all frames, call the pairs of one link in consecutive frames a *run*. Once matched, a run stays
matched to its end. Say that the true tracks A and B have these pairs with the predicted tracks 1 and 2::

    frame    1    2    3    4
    A, 1     x    x    x
    A, 2          x    x    x
    B, 2          x

In frame 1 the pair A1 has no rival, so its run is matched through frame 3, even if 2 fits A better there.
That rules out A2 in frames 2 and 3, which leaves B2 without a rival. A2 has none in frame 4, where it is
an ID switch. A pair is also sure if its IoU beats all its rivals together, and none of them can be
continuing a match. Only frames that such reasoning leaves open are visited one by one.
"""

from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.matching import TIE, in_frame, match_frame, repeats, rivals, solve_and_check
from mmlt.core.metrics.pairs import Pairs, Terms, expand, gather, spans, stable_order

_CONTINUITY_BONUS = 1000
_FEW_PAIRS = 50  # Up to so many, a frame's open pairs are solved apart from its other boxes.
_WORTH_A_ROUND = 200  # Reasoning goes on while one pair in so many is sure.


class ClearMatches(NamedTuple):
    """The K matches, sorted by true track and then by time.

    Attributes:
        rows: (K,) indices of the true boxes.
        columns: (K,) indices of the predicted boxes.
        tracks: (K,) true tracks.
        ious: (K,).
        switched: (K,) mask of the ID switches: the track's last match was with another predicted track.
        resumed: (K,) mask of the fragments: the track was matched before, but not in the last step.
    """

    rows: np.ndarray
    columns: np.ndarray
    tracks: np.ndarray
    ious: np.ndarray
    switched: np.ndarray
    resumed: np.ndarray


def match_clear(close: Pairs) -> ClearMatches:
    """Choose CLEAR's matches among the pairs that are close enough."""
    steps = _steps(close)
    matched = np.flatnonzero(_match_in_time(close, steps))
    tracks = close.truth.tracks.take(close.rows.take(matched))
    order = stable_order(tracks)
    matched, tracks = matched.take(order), tracks.take(order)
    same_track = np.diff(tracks, prepend=-1) == 0
    switched = same_track & (np.diff(close.links.take(matched), prepend=0) != 0)
    resumed = same_track & (np.diff(steps.take(matched), prepend=0) > 1)
    rows, columns, ious = (values.take(matched) for values in (close.rows, close.columns, close.ious))
    return ClearMatches(rows, columns, tracks, ious, switched, resumed)


def clear_terms(matches: ClearMatches, lengths: np.ndarray) -> dict[str, Terms]:
    """Matches, switches, fragments and coverage, given the (T,) number of boxes in each true track."""
    found = np.bincount(matches.tracks, minlength=len(lengths))
    present = np.flatnonzero(lengths)
    coverage = found[present] / lengths[present]
    return {
        'TP': Terms(present, found[present]),
        'MOTP': Terms(matches.tracks, matches.ious),
        'IDSW': Terms(matches.tracks, matches.switched),
        'Frag': Terms(matches.tracks, matches.resumed),
        'MT': Terms(present, coverage > 0.8),
        'ML': Terms(present, coverage < 0.2),
        'tracks': Terms(present, np.ones_like(present)),
        'boxes': Terms(present, lengths[present]),
    }


def _steps(close: Pairs) -> np.ndarray:
    """(P,) time of each pair. As in TrackEval, it stands still in frames where either side has no box."""
    true, predicted = (f[np.diff(f, prepend=-1) > 0] for f in (close.truth.frames, close.predicted.frames))
    shared = np.intersect1d(true, predicted, assume_unique=True)
    return np.searchsorted(shared, close.truth.frames.take(close.rows))


class _Runs:
    """The P pairs of ``close`` as runs, and which of them are matched so far.

    Attributes:
        order: (P,) indices of the pairs, run after run.
        matched: (P,) mask.
    """

    def __init__(self, close: Pairs, steps: np.ndarray) -> None:
        self._close = close
        keys = (close.links.astype(np.int64) << 32) + steps
        self.order = stable_order(close.links)  # The pairs are in order of time already.
        self._places = np.empty_like(self.order)
        self._places[self.order] = np.arange(len(keys))
        self._is_last = np.diff(keys.take(self.order), append=-1) != 1
        self._run_at = np.cumsum(self._is_last) - self._is_last
        self._stops = np.flatnonzero(self._is_last) + 1
        self.matched = np.zeros(len(keys), bool)
        self._free_rows = np.ones(len(close.truth.frames), bool)
        self._free_columns = np.ones(len(close.predicted.frames), bool)

    def hold(self, pairs: np.ndarray) -> None:
        """Match these pairs and the rest of their runs. Those of one run must come together, in order."""
        starts = self._places.take(pairs)
        runs = self._run_at.take(starts)
        is_earliest = np.ones(len(runs), bool)
        is_earliest[1:] = runs[1:] != runs[:-1]
        starts, stops = starts[is_earliest], self._stops.take(runs[is_earliest])
        held = self.order.take(expand(starts, stops - starts))
        self.matched[held] = True
        self._free_rows[self._close.rows.take(held)] = False
        self._free_columns[self._close.columns.take(held)] = False

    def are_free(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Mask of the pairs of which neither box is matched yet."""
        return gather(self._free_rows, rows) & gather(self._free_columns, columns)

    def follow_each_other(self, pairs: np.ndarray) -> np.ndarray:
        """Mask of the pairs that come one step after the one listed before them, in the same run."""
        places = self._places.take(pairs)
        return (np.diff(places, prepend=-2) == 1) & ~self._is_last.take(places - 1)

    def continue_a_match(self, pairs: slice) -> np.ndarray:
        """Mask of the pairs whose run was matched in the step before."""
        before = self._places[pairs] - 1
        return ~self._is_last[before] & self.matched[self.order[before]]


def _match_in_time(close: Pairs, steps: np.ndarray) -> np.ndarray:
    """(P,) mask of the matches."""
    runs = _Runs(close, steps)
    rest, rows, columns = runs.order, close.rows.take(runs.order), close.columns.take(runs.order)
    is_sure = ~(repeats(rows) | repeats(columns))
    while is_sure.sum() * _WORTH_A_ROUND > len(rest):
        runs.hold(rest[is_sure])
        left = runs.are_free(rows, columns)
        rest, rows, columns = rest[left], rows[left], columns[left]
        # The most that a pair can gain includes the bonus, unless the pair before it is ruled out.
        ious = close.ious.take(rest)
        at_most = ious + _CONTINUITY_BONUS * runs.follow_each_other(rest)
        is_sure = ious - TIE > rivals(rows, at_most) + rivals(columns, at_most)

    rest = np.sort(rest)
    rows, columns = close.rows.take(rest), close.columns.take(rest)
    frames = close.truth.frames.take(rows)
    for start, stop in spans(frames):
        is_free = runs.are_free(rows[start:stop], columns[start:stop])
        if is_free.any():
            runs.hold(_choose_in_frame(close, runs, rest[start:stop][is_free], frames[start]))
    return runs.matched


def _choose_in_frame(close: Pairs, runs: _Runs, free: np.ndarray, frame: int) -> np.ndarray:
    """The best of a frame's ``free`` pairs. None of them continues a match, or it would be held already."""
    if len(free) <= _FEW_PAIRS:
        # Each box gets the place of its first pair, which makes a small matrix.
        boxes = close.rows.take(free), close.columns.take(free)
        rows, columns = ((side[:, None] == side).argmax(axis=1) for side in boxes)
        choice = solve_and_check(rows, columns, close.ious.take(free), (len(free), len(free)))
        if not choice.tied.any():
            return free[choice.chosen]
    inside = in_frame(close, frame)
    gains = _CONTINUITY_BONUS * runs.continue_a_match(inside) + close.ious[inside]
    return inside.start + np.flatnonzero(match_frame(close, frame, gains) & ~runs.matched[inside])
