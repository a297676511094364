"""Which boxes count: each benchmark's ignore rules, and the split into head and tail tracks."""

from collections.abc import Iterable

import numpy as np

from mmlt.core.dialects import Dialect
from mmlt.core.errors import MmltError
from mmlt.core.metrics.counts import Counts, Tally
from mmlt.core.metrics.matching import match
from mmlt.core.metrics.pairs import EPSILON, MIN_IOU, Pairs, spans
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable

HEAD_THRESHOLD = 115  # The long-tail paper's value for the second halves of MOT17.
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
    truth, dialect = sequence.annotations, sequence.dialect
    if truth is None or sequence.unscorable:
        raise MmltError(sequence.unscorable or f'{sequence.path} has no gt/gt.txt to score against.')
    if classes is None:
        scored = set(dialect.classes) - set(dialect.unscored)
        classes = [name for name in sequence.classes if name in scored] or sequence.classes
    results = sequence.within(results)
    if dialect.regions:
        regions = truth[_is_among(truth, dialect.regions)]
        truth, results = (table[~_mostly_covered(table, regions)] for table in (truth, results))

    counts = Counts(protocols=frozenset({(dialect.name, head_threshold)}))
    for name in classes:
        label = sequence.classes.index(name)
        # Rows that are not scored still compete for predictions with the distractors.
        rivals = truth if dialect.distractors else _of_class(truth, label)
        try:
            whole, head, tail = _count_class(
                rivals, _of_class(results, label), label, dialect, head_threshold
            )
        except MmltError as error:
            raise MmltError(f'{sequence.name}: {error}') from None
        counts += Counts({name: whole}, head, tail)
    return counts


def _count_class(
    truth: BoxTable, results: BoxTable, label: int, dialect: Dialect, head_threshold: int
) -> tuple[Tally, Tally, Tally]:
    """The tallies of all tracks, of the head and of the tail."""
    pairs = Pairs.between(truth, results)
    close = pairs.where(pairs.ious >= MIN_IOU - EPSILON)
    targets, distractors = truth.labels == label, _is_among(truth, dialect.distractors)

    def tally(scored: np.ndarray, forgiven: np.ndarray) -> Tally:
        counted = np.ones(len(results), bool)
        counted[forgiven] = False
        return Tally.of(pairs.among(scored, counted))

    def tally_subset(subset: np.ndarray) -> Tally:
        """As in the paper's code, the ignored boxes alone take as many predictions as they can."""
        ignored = close.where((distractors | (targets & ~subset)).take(close.rows))
        return tally(subset, ignored.columns[match(ignored, _ONE_MORE_MATCH + ignored.ious).chosen])

    on_distractor = distractors.take(close.rows)
    if on_distractor.any():
        on_distractor &= match(close, close.ious).chosen
    tracks = pairs.truth.tracks
    is_long = np.bincount(tracks, targets).take(tracks) > head_threshold
    whole = tally(targets, close.columns[on_distractor])
    return whole, tally_subset(targets & is_long), tally_subset(targets & ~is_long)


def _of_class(table: BoxTable, label: int) -> BoxTable:
    rows = table.labels == label
    return table if rows.all() else table[rows]


def _is_among(truth: BoxTable, categories: tuple[int, ...]) -> np.ndarray:
    return np.zeros(len(truth), bool) if truth.categories is None else np.isin(truth.categories, categories)


def _mostly_covered(table: BoxTable, regions: BoxTable) -> np.ndarray:
    """(N,) mask of the boxes of which the union of their frame's ``regions`` covers at least half."""
    covered = np.zeros(len(table))
    for start, stop in spans(regions.frames):
        rows = slice(*table.frames.searchsorted(regions.frames[start] + np.arange(2)))
        # The regions' edges cut the frame into cells, each wholly inside the union or wholly outside.
        inside, shared = [], []
        for axis in 0, 1:
            areas, boxes = regions.boxes[start:stop, axis::2], table.boxes[rows, axis::2]
            edges = np.sort(areas, axis=None)
            inside.append(((areas[:, :1] <= edges[:-1]) & (edges[1:] <= areas[:, 1:])).astype(np.float32))
            shared.append(np.diff(np.clip(edges, boxes[:, :1], boxes[:, 1:])))
        covered[rows] = (shared[0] @ (inside[0].T @ inside[1] > 0) * shared[1]).sum(axis=1)
    return (covered > 0) & (2 * covered >= (table.boxes[:, 2:] - table.boxes[:, :2]).prod(axis=1))
