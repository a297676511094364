"""Which errors two trackers share. The rest are what the second fixed, and what it broke."""

import numpy as np

from mmlt.core.metrics.matching import match
from mmlt.core.metrics.pairs import Pairs
from mmlt.core.review.events import ClassErrors, Events
from mmlt.core.review.histories import History

_SAME_SWITCH = 0.5  # Seconds within which two switches of one identity are the same error.


def shared_errors(first: ClassErrors, second: ClassErrors, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """For each event of two results on the same true boxes, how much of its length the other has too.

    Errors are paired one to one. So for each kind, the second result's count is the first's, less what
    only the first has, plus what only the second has.
    """
    switches = _shared_switches(first.switches, second.switches, _SAME_SWITCH * fps)
    missed = ~first.truth.matched & ~second.truth.matched
    false = _shared_false(first.predicted, second.predicted)
    in_first = np.concatenate([switches[0], first.misses.count_in(missed), first.false.count_in(false[0])])
    in_second = np.concatenate([switches[1], second.misses.count_in(missed), second.false.count_in(false[1])])
    return in_first, in_second


def _shared_switches(first: Events, second: Events, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the switches that are paired. Both tables are sorted by identity and then by time."""
    ours, theirs = (list(zip(e.true_ids.tolist(), e.frames.tolist(), strict=True)) for e in (first, second))
    in_first, in_second = np.zeros(len(ours), bool), np.zeros(len(theirs), bool)
    i = j = 0
    while i < len(ours) and j < len(theirs):
        (our_id, our_frame), (their_id, their_frame) = ours[i], theirs[j]
        if our_id == their_id and abs(our_frame - their_frame) <= reach:
            in_first[i] = in_second[j] = True
            i, j = i + 1, j + 1
        elif ours[i] < theirs[j]:
            i += 1
        else:
            j += 1
    return in_first, in_second


def _shared_false(first: History, second: History) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the false boxes that match a false box of the other result."""
    ours, theirs = np.flatnonzero(~first.matched), np.flatnonzero(~second.matched)
    close = Pairs.between(first.table[ours], second.table[theirs]).close
    paired = close.where(match(close, lambda part: part.ious).chosen)
    in_first, in_second = np.zeros(len(first.table), bool), np.zeros(len(second.table), bool)
    in_first[ours[paired.rows]] = in_second[theirs[paired.columns]] = True
    return in_first, in_second
