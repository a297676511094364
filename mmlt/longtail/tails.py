"""Which tracks of a sequence are its tail."""

import math
from collections.abc import Mapping

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.head_and_tail import challenge_of, longest_of_shorter_half
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable
from mmlt.longtail.settings import value_for

TailThreshold = float | str | Mapping[str, float | str] | None

PAPER_TAIL_THRESHOLDS = {'MOT15': 15, 'MOT16': 120, 'MOT17': 120, 'MOT20': 1000}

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


def suggest_threshold(lengths: np.ndarray) -> float:
    """The least whole T_j at which only tracks shorter than the median are tail.

    Where that leaves no tail although some tracks are longer than others, the shorter half is the tail.
    """
    if not len(lengths):
        return 1
    threshold = math.floor(lengths.sum() / np.median(lengths)) + 1
    longest_short = longest_of_shorter_half(lengths)
    if longest_short and not is_tail(lengths, threshold).any():
        return math.floor(100 * lengths.sum() / longest_short) / 100
    return threshold


def threshold_for(sequence: VideoSequence, setting: TailThreshold = None) -> float:
    """A sequence's T_j.

    Args:
        sequence: With ground truth.
        setting: A number, ``'auto'`` for `suggest_threshold`, or a mapping from name patterns to either.
            None is the paper's value for a sequence of MOT15, 16, 17 or 20, and ``'auto'`` for any other.
    """
    if setting is None:
        setting = PAPER_TAIL_THRESHOLDS.get(challenge_of(sequence) or '', 'auto')
    threshold = value_for(sequence.name, setting)
    if threshold == 'auto':
        return suggest_threshold(track_lengths(sequence))
    if threshold is None:
        raise MmltError(f"tail_threshold has no entry for {sequence.name}. Add one, or '*' for all the rest.")
    if not (isinstance(threshold, int | float) and 0 < threshold < math.inf):
        raise MmltError(f"tail_threshold must be a positive number or 'auto', not {threshold!r}.")
    return threshold
