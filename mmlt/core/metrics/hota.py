"""Higher-order tracking accuracy (Luiten et al., 2021)."""

import numpy as np

from mmlt.core.metrics.matching import match
from mmlt.core.metrics.pairs import EPSILON, Pairs, rank

ALPHAS = np.arange(0.05, 0.99, 0.05)  # The IoU thresholds that the scores are averaged over.


def count_hota(pairs: Pairs) -> dict[str, np.ndarray]:
    """Sums over the true positives at each of `ALPHAS`: their number, IoU and association scores."""
    true_lengths, predicted_lengths = (
        np.bincount(side.tracks, minlength=tracks.max(initial=0) + 1)[tracks]
        for side, tracks in zip((pairs.truth, pairs.predicted), pairs.link_tracks, strict=True)
    )
    lengths = true_lengths + predicted_lengths

    # How well two tracks align overall, before any box is matched, decides between rival pairs.
    potential = np.zeros(len(lengths))
    for part in pairs.batches():
        by_column, by_row = (np.bincount(boxes, part.ious).take(boxes) for boxes in (part.columns, part.rows))
        np.add.at(potential, part.links, part.ious / (by_column + by_row - part.ious))
    alignment = potential / np.maximum(lengths - potential, EPSILON)
    chosen = [match(part, alignment.take(part.links) * part.ious) for part in pairs.batches()]
    matched = pairs.where(np.concatenate([np.empty(0, bool), *chosen]))

    ious, (used, links) = matched.ious, rank(matched.links)
    passed, bins = np.searchsorted(ALPHAS - EPSILON, ious, 'right'), len(ALPHAS) + 1
    hits = _at_least(np.bincount(links * bins + passed, minlength=len(used) * bins).reshape(-1, bins))
    squares = hits.astype(float) ** 2
    return {
        'hits': hits.sum(axis=0),
        'LocA': _at_least(np.bincount(passed, ious, bins)),
        'AssA': (squares / (lengths[used, None] - hits)).sum(axis=0),
        'AssRe': (squares / true_lengths[used, None]).sum(axis=0),
        'AssPr': (squares / predicted_lengths[used, None]).sum(axis=0),
    }


def _at_least(histogram: np.ndarray) -> np.ndarray:
    """From (..., A + 1) sums by the number of thresholds passed to (..., A) sums that pass each."""
    return np.cumsum(histogram[..., :0:-1], axis=-1)[..., ::-1]
