"""The CLEAR MOT metrics (Bernardin and Stiefelhagen, 2008)."""

import numpy as np

from mmlt.core.metrics.matching import in_frame, match_frame, repeats
from mmlt.core.metrics.pairs import Pairs, expand, spans

_CONTINUITY_BONUS = 1000


def count_clear(close: Pairs) -> dict[str, float]:
    """Matches, switches, fragments and track coverage, from the pairs that are close enough to match."""
    steps = _steps(close)
    matched = np.flatnonzero(_match_in_time(close, steps))
    tracks = close.truth.tracks.take(close.rows.take(matched))
    order = np.argsort((tracks.astype(np.int64) << 32) + steps.take(matched))
    matched, tracks = matched.take(order), tracks.take(order)
    same_track = np.diff(tracks) == 0

    lengths = np.bincount(close.truth.tracks)
    coverage = np.bincount(tracks, minlength=len(lengths))[lengths > 0] / lengths[lengths > 0]
    return {
        'TP': len(matched),
        'MOTP': close.ious.take(matched).sum(),
        'IDSW': (same_track & (np.diff(close.links.take(matched)) != 0)).sum(),
        'Frag': (same_track & (np.diff(steps.take(matched)) > 1)).sum(),
        'MT': (coverage > 0.8).sum(),
        'ML': (coverage < 0.2).sum(),
        'tracks': len(coverage),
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
