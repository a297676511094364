"""Which tracks of a sequence are its tail."""

import math
from collections.abc import Mapping

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable
from mmlt.longtail.settings import value_for

TailThreshold = float | str | Mapping[str, float | str]

_RIDER = 2  # MOTChallenge's category for a person on a vehicle


def counted_rows(sequence: VideoSequence) -> BoxTable:
    """The rows that Eq. 1 counts: tracked objects that are trained on, and riders in MOT16, 17 and 20."""
    rows = ground_truth(sequence)
    riders = (rows.categories == _RIDER) & (_RIDER in sequence.dialect.distractors)
    return rows[(rows.ids >= 0) & ((rows.labels >= 0) | riders)]


def foreground_rows(sequence: VideoSequence) -> BoxTable:
    """The rows that are no part of the background: objects that are trained on, and every kind of person."""
    rows = ground_truth(sequence)
    return rows[(rows.labels >= 0) | sequence.dialect.is_person(np.asarray(rows.categories))]


def ground_truth(sequence: VideoSequence) -> BoxTable:
    """The sequence's annotations, which must exist."""
    if sequence.annotations is None:
        raise MmltError(f'{sequence.path} has no ground truth. Add gt/gt.txt, or choose a training split.')
    return sequence.annotations


def track_lengths(sequence: VideoSequence) -> np.ndarray:
    """(M,) boxes of each counted track, by ascending id."""
    return np.unique(counted_rows(sequence).ids, return_counts=True)[1]


def is_tail(lengths: np.ndarray, threshold: float) -> np.ndarray:
    """(M,) whether ``N / n_i >= T_j`` for each of a sequence's tracks (Eq. 1)."""
    return lengths.sum() >= threshold * lengths


def suggest_threshold(lengths: np.ndarray) -> int:
    """The least whole T_j at which only tracks shorter than the median are tail."""
    return math.floor(lengths.sum() / np.median(lengths)) + 1 if len(lengths) else 1


def threshold_for(sequence: VideoSequence, setting: TailThreshold) -> float:
    """A sequence's T_j, from a number, ``'auto'``, or a mapping from name patterns to either."""
    threshold = value_for(sequence.name, setting)
    if threshold == 'auto':
        return suggest_threshold(track_lengths(sequence))
    if threshold is None:
        raise MmltError(f"tail_threshold has no entry for {sequence.name}. Add one, or '*' for all the rest.")
    if not (isinstance(threshold, int | float) and 0 < threshold < math.inf):
        raise MmltError(f"tail_threshold must be a positive number or 'auto', not {threshold!r}.")
    return threshold
