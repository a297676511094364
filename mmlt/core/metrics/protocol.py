"""Which boxes count: each benchmark's rules for what is scored and what is forgiven."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmlt.core.dialects import Dialect
from mmlt.core.errors import MmltError
from mmlt.core.metrics.matching import match
from mmlt.core.metrics.pairs import EPSILON, Pairs, spans
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable


@dataclass(frozen=True, eq=False)
class ScoredClass:
    """One class of one sequence, with what the benchmark's rules say about each box.

    Attributes:
        name: The class.
        truth: N true boxes: the targets, and those that compete with them for predictions.
        predicted: The M predictions of the class.
        overlaps: The pairs of ``truth`` and ``predicted`` that overlap.
        targets: (N,) mask of the true boxes that are scored.
        distractors: (N,) mask of the true boxes on which a prediction is forgiven.
        on_distractor: (M,) mask of the predictions that are forgiven for that reason.
        excused: (M,) mask of the predictions that are left out for any other reason.
    """

    name: str
    truth: BoxTable
    predicted: BoxTable
    overlaps: Pairs
    targets: np.ndarray
    distractors: np.ndarray
    on_distractor: np.ndarray
    excused: np.ndarray

    @property
    def counted(self) -> np.ndarray:
        """(M,) mask of the predictions that are scored."""
        return ~(self.on_distractor | self.excused)

    @cached_property
    def pairs(self) -> Pairs:
        """The overlaps of ``truth[targets]`` and ``predicted[counted]``. All scores follow from them."""
        return self.overlaps.among(self.targets, self.counted)


def scored_classes(
    sequence: VideoSequence, results: BoxTable, classes: Iterable[str] | None = None
) -> Iterator[ScoredClass]:
    """Apply the rules of the sequence's dialect to a tracker's results, in the frames in use.

    Args:
        sequence: With ground truth.
        results: Labelled by index into ``sequence.classes``, with no id twice in a frame.
        classes: The classes to score; by default those that the benchmark scores.
    """
    truth, dialect = sequence.annotations, sequence.dialect
    if truth is None or sequence.unscorable:
        raise MmltError(sequence.unscorable or f'{sequence.path} has no annotations to score against.')
    if classes is None:
        scored = set(dialect.classes) - set(dialect.unscored)
        classes = [name for name in sequence.classes if name in scored] or sequence.classes
    results = sequence.within(results)
    if dialect.regions:
        regions = truth[_is_among(truth, dialect.regions)]
        truth, results = (table[~_mostly_covered(table, regions)] for table in (truth, results))

    for name in classes:
        try:
            yield _apply_rules(name, truth, results, sequence)
        except MmltError as error:
            raise MmltError(f'{sequence.name}: {error}') from None


def _apply_rules(name: str, truth: BoxTable, results: BoxTable, sequence: VideoSequence) -> ScoredClass:
    """Match the class's predictions to the true boxes at IoU 0.5, and forgive by the outcome."""
    dialect, label = sequence.dialect, sequence.classes.index(name)
    own_distractors = tuple(
        category
        for original, categories in dialect.class_distractors.items()
        if sequence.class_map.get(original, original) == name
        for category in categories
    )
    # In MOTChallenge every row competes for the predictions, scored or not. Elsewhere other classes do not.
    rivals = truth
    if not dialect.distractors:
        rivals = _select(truth, (truth.labels == label) | _is_among(truth, own_distractors))
    predicted = _select(results, results.labels == label)
    overlaps = Pairs.between(rivals, predicted)
    distractors = _is_among(rivals, dialect.distractors + own_distractors)
    targets = (rivals.labels == label) & ~distractors

    close = overlaps.close
    with_distractor = distractors.take(close.rows)
    excused = _excused_if_unmatched(predicted, truth, dialect)
    on_distractor = np.zeros(len(predicted), bool)
    if with_distractor.any() or excused.any():
        chosen = match(close, lambda part: part.ious).chosen
        on_distractor[close.columns[chosen & with_distractor]] = True
        excused[close.columns[chosen]] = False
    if dialect.skips_absent and not targets.any():
        excused[:] = True
    return ScoredClass(name, rivals, predicted, overlaps, targets, distractors, on_distractor, excused)


def _excused_if_unmatched(predicted: BoxTable, truth: BoxTable, dialect: Dialect) -> np.ndarray:
    """(M,) mask of the predictions that are too small to count, or more than half inside one crowd."""
    sizes = predicted.boxes[:, 2:] - predicted.boxes[:, :2]
    excused = np.zeros(len(predicted), bool)
    if dialect.min_height is not None:
        excused |= sizes[:, 1] <= dialect.min_height
    if dialect.crowds:
        crowds = truth[_is_among(truth, dialect.crowds)]
        pairs = Pairs.between(crowds, predicted)
        areas, boxes = crowds.boxes[pairs.rows], predicted.boxes[pairs.columns]
        shared = np.minimum(areas[:, 2:], boxes[:, 2:]) - np.maximum(areas[:, :2], boxes[:, :2])
        share_inside = shared.prod(axis=1) / sizes[pairs.columns].prod(axis=1)
        excused[pairs.columns[share_inside > 0.5 + EPSILON]] = True
    return excused


def _select(table: BoxTable, rows: np.ndarray) -> BoxTable:
    """The rows of a mask, without a copy if that is all of them."""
    return table if rows.all() else table[rows]


def _is_among(truth: BoxTable, categories: tuple[int, ...]) -> np.ndarray:
    if truth.categories is None or not categories:
        return np.zeros(len(truth), bool)
    return np.isin(truth.categories, categories)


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
