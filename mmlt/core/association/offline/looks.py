"""How alike two stretches of track look, on the scale of one video."""

from typing import NamedTuple

import numpy as np

from mmlt.core.association.offline.rows import Rows, mean_looks

_WINDOW = 1.0  # seconds
_MOST_SAMPLES = 2000
_MOST_SEPARATION = 12.0


class Looks(NamedTuple):
    """A video's embeddings, with the distances that are usual between their means over a second.

    Attributes:
        embeddings: (M, D), indexed by `Rows.sources`.
        same: The usual distance within one object.
        gap: How much more is usual between two objects.
        separation: That gap in standard deviations. Its square is the slope of the log likelihood ratio.
    """

    embeddings: np.ndarray
    same: float
    gap: float
    separation: float

    def strangeness(self, cosines: np.ndarray) -> np.ndarray:
        """About 0 for one object, and 1 for two."""
        return np.maximum(_distance(cosines) - self.same, 0) / self.gap


def measure_looks(rows: Rows, embeddings: np.ndarray | None) -> Looks | None:
    """Compare tracks with themselves, and with those seen beside them. None if looks tell nothing."""
    (inner,) = rows.continues().nonzero()
    if embeddings is None or not len(inner):
        return None
    inner = inner[:: 1 + len(inner) // _MOST_SAMPLES]
    before = mean_looks(rows, embeddings, inner, -_WINDOW)
    after = mean_looks(rows, embeddings, inner + 1, _WINDOW)
    is_known = before.any(axis=1) & after.any(axis=1)
    if not is_known.any():
        return None
    inner, before, after = inner[is_known], before[is_known], after[is_known]
    same = _distance(np.vecdot(before, after))

    # Samples that follow each other in time are strangers, if their tracks differ and are both alive.
    order = rows.times[inner].argsort(kind='stable')
    one, other = order[:-1], order[1:]
    first, last = rows.bounds()
    ends = np.repeat(rows.times[last], last - first + 1)
    together = rows.ids[inner[one]] != rows.ids[inner[other]]
    together &= ends[inner[one]] >= rows.times[inner[other]]
    different = _distance(np.vecdot(before[one[together]], before[other[together]]))
    if len(different) < 5:  # Strangers are then assumed to look a little different.
        different = np.quantile(same, 0.25) + np.array([0.25, 0.35])
    # These quantiles are little moved by the stretches in which a track does change its object.
    usual = 1.25 * float(np.quantile(same, 0.25))
    stranger, upper = np.quantile(different, [0.5, 0.75])
    gap = stranger - usual
    deviation = np.sqrt(((0.4 * usual) ** 2 + ((upper - stranger) / 0.675) ** 2) / 2 + 1e-4)
    return Looks(embeddings, usual, gap, min(gap / deviation, _MOST_SEPARATION)) if gap > 0 else None


def _distance(cosines: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(1 - cosines, 0))
