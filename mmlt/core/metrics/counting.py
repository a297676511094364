"""Counting a sequence: each class as a whole, and split into head and tail tracks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mmlt.core.head_and_tail import PAPER_HEAD_THRESHOLD
from mmlt.core.metrics.counts import Counts, IdentitySums, Matches, Sums
from mmlt.core.metrics.matching import match
from mmlt.core.metrics.protocol import ScoredClass, scored_classes
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable

_ONE_MORE_MATCH = 1000  # Outweighs any gain in IoU.


class MatchedClass(NamedTuple):
    """One class of one sequence: the boxes that count, and the matches between them."""

    scored: ScoredClass
    matches: Matches


def count_sequence(
    sequence: VideoSequence,
    results: BoxTable,
    head_threshold: int = PAPER_HEAD_THRESHOLD,
    classes: Iterable[str] | None = None,
    *,
    by_identity: bool = False,
) -> Counts:
    """Compare a tracker's results with the annotations, in the frames in use.

    Example:
        >>> counts = {s.name: count_sequence(s, read_results(f'{s.name}.txt', s)) for s in sequences}
        >>> report(counts)['combined']['HOTA']

    Args:
        sequence: With ground truth.
        results: Labelled by index into ``sequence.classes``, with no id twice in a frame.
        head_threshold: A track with more boxes than this, in the frames in use, is a head track.
        classes: The classes to score; by default those that the benchmark scores.
        by_identity: Also keep each identity's share of the sums, for resampling.
    """
    return count_matches(sequence, match_boxes(sequence, results, classes), head_threshold, by_identity)


def match_boxes(
    sequence: VideoSequence, results: BoxTable, classes: Iterable[str] | None = None
) -> Iterator[MatchedClass]:
    """The first step of `count_sequence`: apply the benchmark's rules, and match what is left."""
    for scored in scored_classes(sequence, results, classes):
        yield MatchedClass(scored, Matches.of(scored.pairs))


def count_matches(
    sequence: VideoSequence, classes: Iterable[MatchedClass], head_threshold: int, by_identity: bool = False
) -> Counts:
    """The second step of `count_sequence`."""
    counts = Counts(protocols=frozenset({(sequence.dialect.name, head_threshold)}))
    for scored, whole in classes:
        tracks = scored.overlaps.truth.tracks
        is_head = np.bincount(tracks, scored.targets).take(tracks) > head_threshold
        groups = [_match_group(scored, whole, members) for members in (is_head, ~is_head)]
        total = _sums_of(scored, whole, by_identity)
        head, tail = (total if group is whole else _sums_of(scored, group, by_identity) for group in groups)
        counts += Counts({scored.name: total}, head, tail)
    return counts


def _sums_of(scored: ScoredClass, matches: Matches, by_identity: bool) -> Sums:
    return Sums.of(matches, (IdentitySums.of(scored.name, matches),) if by_identity else ())


def _match_group(scored: ScoredClass, whole: Matches, members: np.ndarray) -> Matches:
    """Match the targets in an (N,) mask alone.

    As in the long-tail paper's code, the other targets and the distractors first take as many predictions
    as they can.
    """
    close = scored.overlaps.close
    ignored = close.where((scored.distractors | (scored.targets & ~members)).take(close.rows))
    counted = ~scored.excused
    taken = match(ignored, lambda part: _ONE_MORE_MATCH + part.ious).chosen
    counted[ignored.columns[taken]] = False
    targets = scored.targets & members
    if np.array_equal(targets, scored.targets) and np.array_equal(counted, scored.counted):
        return whole
    return Matches.of(scored.overlaps.among(targets, counted))
