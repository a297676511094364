"""The CLEAR MOT metrics (Bernardin and Stiefelhagen, 2008)."""

from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.matching import in_frame, match_frame, repeats
from mmlt.core.metrics.pairs import Pairs, Terms, expand, spans

_CONTINUITY_BONUS = 1000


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
    order = np.argsort(tracks, kind='stable')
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


def _match_in_time(close: Pairs, steps: np.ndarray) -> np.ndarray:
    """(P,) mask of the matches: last step's matches stand while they can, and IoU decides the rest.

    Call the pairs of one link in consecutive steps a run. Once matched, a run stays matched to its end.
    """
    keys = (close.links.astype(np.int64) << 32) + steps
    order = np.argsort(keys)
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    breaks = np.diff(keys.take(order), append=-1) != 1
    runs, run_ends = np.cumsum(breaks) - breaks, np.flatnonzero(breaks) + 1
    matched = np.zeros(len(order), bool)
    free_rows, free_columns = (
        np.ones(len(close.truth.frames), bool),
        np.ones(len(close.predicted.frames), bool),
    )

    def hold(starts: np.ndarray) -> None:
        """Match each run from one place in ``order`` to its end."""
        held = order.take(expand(starts, run_ends[runs[starts]] - starts))
        matched[held] = True
        free_rows[close.rows.take(held)] = free_columns[close.columns.take(held)] = False

    # A pair without a rival is matched whatever came before. Its run then rules out rivals in later frames.
    rest, rows, columns = order, close.rows.take(order), close.columns.take(order)
    while len(rest):
        starts = places.take(rest[~(repeats(rows) | repeats(columns))])
        hold(starts[np.diff(runs.take(starts), prepend=-1) > 0])
        left = free_rows.take(rows) & free_columns.take(columns)
        rest, rows, columns = rest[left], rows[left], columns[left]
        if left.mean() > 0.9:
            break

    rest = np.sort(rest)
    rows, columns = close.rows.take(rest), close.columns.take(rest)
    frames = close.truth.frames.take(rows)
    for start, stop in spans(frames):
        if np.count_nonzero(free_rows[rows[start:stop]] & free_columns[columns[start:stop]]):
            inside = in_frame(close, frames[start])
            here = places[inside]
            continued = ~breaks[here - 1] & matched[order[here - 1]]
            chosen = match_frame(close, frames[start], _CONTINUITY_BONUS * continued + close.ious[inside])
            hold(here[chosen & ~matched[inside]])
    return matched
