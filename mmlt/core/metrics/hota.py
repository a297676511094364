"""Higher-order tracking accuracy (Luiten et al., 2021)."""

from collections.abc import Callable

import numpy as np

from mmlt.core.metrics.matching import frame_cells, match
from mmlt.core.metrics.pairs import EPSILON, Pairs, Terms, gather, rank, spans

ALPHAS = np.arange(0.05, 0.99, 0.05)  # The IoU thresholds that the scores are averaged over.
_BINS = len(ALPHAS) + 1  # A pair passes from none of them to all.


def match_hota(pairs: Pairs) -> Pairs:
    """The pairs that HOTA matches. Each is a true positive at the thresholds that its IoU passes."""
    true_lengths, predicted_lengths = _track_lengths(pairs)
    lengths = true_lengths + predicted_lengths
    if not pairs.is_dense:
        matched, has_ties = _match(pairs, lengths, _overlap_totals)
        if not has_ties:
            return matched
    # The last bit of each sum decides between identical tracks.
    return _match(pairs, lengths, _overlap_totals_by_frame)[0]


def hota_terms(matched: Pairs) -> dict[str, Terms]:
    """Each link's true positives at each of `ALPHAS`, and the sums of their association scores."""
    used, links = rank(matched.links)
    true_lengths, predicted_lengths = (lengths[used, None] for lengths in _track_lengths(matched))
    histogram = np.bincount(links * _BINS + _thresholds_passed(matched), minlength=len(used) * _BINS)
    hits = _at_least(histogram.reshape(-1, _BINS))
    squares = hits.astype(float) ** 2  # Each of a link's hits scores hits / length.
    tracks = matched.link_tracks[0, used]
    return {
        'hits': Terms(tracks, hits),
        'AssA': Terms(tracks, squares / (true_lengths + predicted_lengths - hits)),
        'AssRe': Terms(tracks, squares / true_lengths),
        'AssPr': Terms(tracks, squares / predicted_lengths),
    }


def localisation(matched: Pairs) -> np.ndarray:
    """The total IoU of the true positives at each of `ALPHAS`."""
    return _at_least(np.bincount(_thresholds_passed(matched), matched.ious, _BINS))


def _thresholds_passed(matched: Pairs) -> np.ndarray:
    return np.searchsorted(ALPHAS - EPSILON, matched.ious, 'right')


def _track_lengths(pairs: Pairs) -> tuple[np.ndarray, ...]:
    """(L,) numbers of boxes in each link's true track, and in its predicted track."""
    return tuple(
        np.bincount(side.tracks, minlength=tracks.max(initial=0) + 1)[tracks]
        for side, tracks in zip((pairs.truth, pairs.predicted), pairs.link_tracks, strict=True)
    )


def _match(pairs: Pairs, lengths: np.ndarray, totals: Callable[[Pairs], np.ndarray]) -> tuple[Pairs, bool]:
    """Match boxes by IoU times how well their tracks align overall; tell whether a tie could matter."""
    potential = np.zeros(len(lengths))
    for part in pairs.batches():
        np.add.at(potential, part.links, part.ious / (totals(part) - part.ious))
    alignment = potential / np.maximum(lengths - potential, EPSILON)
    chosen, tied = match(pairs, lambda part: gather(alignment, part.links) * part.ious)
    return pairs.where(chosen), bool((pairs.ious[tied] >= ALPHAS[0] - EPSILON).any())


def _overlap_totals(pairs: Pairs) -> np.ndarray:
    """(P,) sums of all IoUs of each pair's two boxes."""
    by_column, by_row = (
        gather(np.bincount(boxes, pairs.ious), boxes) for boxes in (pairs.columns, pairs.rows)
    )
    return by_column + by_row


def _overlap_totals_by_frame(pairs: Pairs) -> np.ndarray:
    """`_overlap_totals`, rounded as in TrackEval, which sums each frame's whole matrix."""
    totals, frames = np.empty_like(pairs.ious), pairs.truth.frames[pairs.rows]
    for start, stop in spans(frames):
        rows, columns, shape = frame_cells(pairs, frames[start])
        matrix = np.zeros(shape)
        matrix[rows, columns] = pairs.ious[start:stop]
        totals[start:stop] = matrix.sum(axis=0)[columns] + matrix.sum(axis=1)[rows]
    return totals


def _at_least(histogram: np.ndarray) -> np.ndarray:
    """From (..., A + 1) sums by the number of thresholds passed to (..., A) sums that pass each."""
    return np.cumsum(histogram[..., :0:-1], axis=-1)[..., ::-1]
