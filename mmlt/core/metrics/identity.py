"""The identity metrics (Ristani et al., 2016)."""

import numpy as np

from mmlt.core.metrics.matching import settle
from mmlt.core.metrics.pairs import MIN_IOU, Pairs, rank
from mmlt.core.metrics.solver import solve

_LARGEST_MATRIX = 2**22


def match_identities(close: Pairs) -> Pairs:
    """The pairs that count when each true track keeps the one predicted track that suits the whole best."""
    is_enough = close.ious >= MIN_IOU  # TrackEval leaves no room for rounding here.
    shared = np.bincount(close.links[is_enough])
    links = np.flatnonzero(shared)
    (rows, columns), gains = close.link_tracks[:, links], shared[links].astype(float)
    sure, rest = settle(rows, columns, gains, margin=0)
    (tracks, rows), (predicted_tracks, columns) = rank(rows[rest]), rank(columns[rest])
    problem = rows, columns, gains[rest], (len(tracks), len(predicted_tracks))
    if len(tracks) * len(predicted_tracks) <= _LARGEST_MATRIX:
        chosen = solve(*problem)
    else:  # Ties cannot change the total, and only so many tracks are worth loading Numba for.
        from mmlt.core.assignment import assign

        chosen = assign(*problem)
    kept = np.zeros(close.link_tracks.shape[1], bool)
    kept[links[sure]] = kept[links[rest][chosen]] = True
    return close.where(is_enough & kept.take(close.links))
