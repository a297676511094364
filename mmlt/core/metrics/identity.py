"""The identity metrics (Ristani et al., 2016)."""

import numpy as np

from mmlt.core.metrics.matching import settle, solve
from mmlt.core.metrics.pairs import MIN_IOU, Pairs, rank

_LARGEST_MATRIX = 2**22


def count_identity(close: Pairs) -> dict[str, int]:
    """The boxes explained when each true track keeps the predicted track that suits the whole best."""
    shared = np.bincount(close.links[close.ious >= MIN_IOU])
    links = np.flatnonzero(shared)
    (rows, columns), gains = close.link_tracks[:, links], shared[links].astype(float)
    sure, rest = settle(rows, columns, gains, margin=0)
    (tracks, rows), (predicted_tracks, columns) = rank(rows[rest]), rank(columns[rest])
    problem = rows, columns, gains[rest], (len(tracks), len(predicted_tracks))
    if len(tracks) * len(predicted_tracks) <= _LARGEST_MATRIX:
        chosen = solve(*problem)
    else:
        from mmlt.core.assignment import assign

        chosen = assign(*problem)
    return {'IDTP': int(gains[sure].sum() + gains[rest][chosen].sum())}
