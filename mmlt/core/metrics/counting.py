"""Counting a sequence: each class as a whole, and split into head and tail tracks."""

from collections.abc import Iterable

import numpy as np

from mmlt.core.metrics.counts import Counts, Sums
from mmlt.core.metrics.matching import match
from mmlt.core.metrics.protocol import HEAD_THRESHOLD, ScoredClass, scored_classes
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable

_ONE_MORE_MATCH = 1000  # Outweighs any gain in IoU.


def count_sequence(
    sequence: VideoSequence,
    results: BoxTable,
    head_threshold: int = HEAD_THRESHOLD,
    classes: Iterable[str] | None = None,
) -> Counts:
    """Compare a tracker's results with the annotations, in the frames in use.

    Args:
        sequence: With ground truth.
        results: Labelled by index into ``sequence.classes``, with no id twice in a frame.
        head_threshold: A track with more boxes than this, in the frames in use, is a head track.
        classes: The classes to score; by default those that the benchmark scores.
    """
    counts = Counts(protocols=frozenset({(sequence.dialect.name, head_threshold)}))
    for scored in scored_classes(sequence, results, classes):
        tracks = scored.overlaps.truth.tracks
        is_head = np.bincount(tracks, scored.targets).take(tracks) > head_threshold
        whole = Sums.of(scored.pairs)
        counts += Counts({scored.name: whole}, _count_group(scored, is_head), _count_group(scored, ~is_head))
    return counts


def _count_group(scored: ScoredClass, members: np.ndarray) -> Sums:
    """Count the targets in an (N,) mask alone.

    As in the long-tail paper's code, the other targets and the distractors first take as many predictions
    as they can.
    """
    close = scored.overlaps.close
    ignored = close.where((scored.distractors | (scored.targets & ~members)).take(close.rows))
    counted = ~scored.excused
    counted[ignored.columns[match(ignored, _ONE_MORE_MATCH + ignored.ious).chosen]] = False
    return Sums.of(scored.overlaps.among(scored.targets & members, counted))
