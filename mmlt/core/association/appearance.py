"""Reading cosines on a scale that holds for any network."""

import numpy as np

_MEMORY = 0.99  # the share of the sums that is kept each frame
_NEUTRAL = 0.62  # how far from "the same" towards "different" a cosine counts as no evidence
_NOISE = 0.1  # below about this gap between the two, embeddings lose their say


class AppearanceScale:
    """Learns, within one video, the usual cosine of one object with itself and of two different objects.

    Networks differ widely in both. Embeddings that cannot tell objects apart end up with no weight.
    """

    def __init__(self) -> None:
        self._sums, self._counts = np.zeros(2), np.zeros(2)

    def learn(self, same: np.ndarray, embeddings: np.ndarray) -> None:
        """Take one frame's (P,) cosines of pairs known to be one object, and its (N, D) distinct objects."""
        count, total = len(embeddings), embeddings.sum(axis=0, dtype=np.float64)
        self._sums = _MEMORY * self._sums + (same.sum(), total @ total - count if count > 1 else 0)
        self._counts = _MEMORY * self._counts + (len(same), count * (count - 1))

    def evidence(self, cosines: np.ndarray) -> np.ndarray:
        """About 0.6 for a cosine that is usual for one object, and -0.4 for one usual for two."""
        same, different = self._sums / np.maximum(self._counts, 1e-9)
        gap = max(same - different, 0) if self._counts[0] else 0
        return gap / (gap**2 + _NOISE**2) * (cosines - same + _NEUTRAL * gap)
