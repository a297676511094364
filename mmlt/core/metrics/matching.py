"""The best one-to-one matching in every frame, with ties broken as TrackEval breaks them.

TrackEval gives each frame's whole matrix to SciPy. Here, pairs that beat their rivals outright are settled
for all frames at once, SciPy gets the few that remain, and only a frame with a tie is solved whole.
"""

import importlib.machinery
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.pairs import Pairs, rank, spans

_TIE = 1e-9  # Totals closer than this count as equal.


def _load_solver() -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """SciPy's ``linear_sum_assignment`` alone, since ``scipy.optimize`` loads slower than MOT17 scores."""
    scipy = importlib.util.find_spec('scipy')
    folders = [str(Path(scipy.origin).with_name('optimize'))] if scipy and scipy.origin else []
    if spec := importlib.machinery.PathFinder.find_spec('scipy.optimize._lsap', folders):
        module = importlib.util.module_from_spec(spec)
        if spec.loader:
            spec.loader.exec_module(module)
            return module.linear_sum_assignment
    return importlib.import_module('scipy.optimize').linear_sum_assignment


linear_sum_assignment = _load_solver()


class Matching(NamedTuple):
    """(P,) masks of the chosen pairs, and of pairs that an equally good matching treats otherwise."""

    chosen: np.ndarray
    tied: np.ndarray


def match(pairs: Pairs, gains: np.ndarray) -> Matching:
    """Choose the pairs with the largest total of (P,) positive ``gains``, using no box twice."""
    tied = np.zeros(len(gains), bool)
    chosen, rest = settle(pairs.rows, pairs.columns, gains, margin=_TIE)
    frames = pairs.truth.frames[pairs.rows[rest]]
    # Nothing beats a frame in which all rows, or all columns, have their first choice.
    for choosers, offers in (pairs.rows, pairs.columns), (pairs.columns, pairs.rows):
        first = gains[rest] + _TIE >= _best(choosers[rest], gains[rest])
        clashes = repeats(choosers[rest[first]]) | repeats(offers[rest[first]])
        disputed = ~_unblocked(rank(frames)[1], np.flatnonzero(first)[clashes])
        chosen[rest[first & ~disputed]] = True
        rest, frames = rest[disputed], frames[disputed]
        if not len(rest):
            return Matching(chosen, tied)
    rows, columns = (_renumber(boxes[rest], frames) for boxes in (pairs.rows, pairs.columns))
    chosen[rest] = best = _solve_each(frames, rows, columns, gains[rest])
    # The best matching is the only one if it still wins with a handicap.
    tied[rest] = best != _solve_each(frames, rows, columns, gains[rest] - _TIE * best)
    for frame in set(frames[tied[rest]].tolist()):
        inside = in_frame(pairs, frame)
        chosen[inside] = match_frame(pairs, frame, gains[inside])
    return Matching(chosen, tied)


def settle(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, margin: float) -> tuple[np.ndarray, ...]:
    """Choose the pairs that gain more than the best other pair of their row and of their column together.

    Swapping such a pair into any matching improves it.

    Returns:
        A (P,) mask of those pairs, and the indices of the pairs that they leave possible.
    """
    chosen, rest = np.zeros(len(rows), bool), np.arange(len(rows))
    while len(rest):
        sure = np.flatnonzero(gains - margin > _best_rival(rows, gains) + _best_rival(columns, gains))
        chosen[rest.take(sure)] = True
        left = np.flatnonzero(_unblocked(rows, sure) & _unblocked(columns, sure))
        stalled = len(left) > 0.9 * len(rest)
        rest, gains = rest.take(left), gains.take(left)
        if stalled:
            break
        rows, columns = rank(rows.take(left))[1], rank(columns.take(left))[1]
    return chosen, rest


def _unblocked(boxes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(P,) mask of the pairs whose entry in ``boxes`` belongs to none of the ``chosen`` pairs."""
    free = np.ones(boxes.max(initial=0) + 1, bool)
    free[boxes[chosen]] = False
    return free.take(boxes)


def in_frame(pairs: Pairs, frame: int) -> slice:
    """Where the pairs of one frame are."""
    return slice(*pairs.rows.searchsorted(pairs.truth.frames.searchsorted((frame, frame + 1))))


def frame_cells(pairs: Pairs, frame: int) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """The rows and columns of one frame's pairs in the matrix of all its boxes, and that matrix's shape."""
    top, bottom = pairs.truth.frames.searchsorted((frame, frame + 1))
    left, right = pairs.predicted.frames.searchsorted((frame, frame + 1))
    inside = in_frame(pairs, frame)
    return pairs.rows[inside] - top, pairs.columns[inside] - left, (bottom - top, right - left)


def match_frame(pairs: Pairs, frame: int, gains: np.ndarray) -> np.ndarray:
    """The mask of the best among one frame's pairs, given their ``gains``, from its whole matrix."""
    rows, columns, shape = frame_cells(pairs, frame)
    return solve(rows, columns, gains, shape)


def solve(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(P,) mask of the best matching among pairs that are cells of one matrix."""
    costs, partners = np.zeros(shape), np.empty(shape[0], np.intp)
    costs[rows, columns] = -gains
    partners.fill(-1)
    matched_rows, matched_columns = linear_sum_assignment(costs)
    partners[matched_rows] = matched_columns
    return partners[rows] == columns


def repeats(boxes: np.ndarray) -> np.ndarray:
    """(P,) mask of the pairs whose entry in ``boxes`` another pair has too."""
    return (np.bincount(boxes) > 1).take(boxes)


def _best(boxes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(P,) largest gain among the pairs with the same entry in ``boxes``."""
    best = np.zeros(boxes.max(initial=0) + 1)
    np.maximum.at(best, boxes, gains)
    return best.take(boxes)


def _best_rival(boxes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(P,) largest gain of another pair with the same entry in ``boxes``."""
    rivals = _best(boxes, gains)
    leaders = np.flatnonzero(gains == rivals)
    leaders = leaders[~repeats(boxes.take(leaders))]
    others = gains.copy()
    others[leaders] = 0
    rivals[leaders] = _best(boxes, others).take(leaders)
    return rivals


def _renumber(boxes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(P,) ranks of ``boxes`` within their ascending ``frames``."""
    ranks = rank(boxes)[1]
    starts = np.searchsorted(frames, frames)
    return ranks - np.concatenate(([0], np.maximum.accumulate(ranks) + 1))[starts]


def _solve_each(frames: np.ndarray, rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    bounds = list(spans(frames))
    starts = [start for start, _ in bounds]
    shapes = zip(*((np.maximum.reduceat(side, starts) + 1).tolist() for side in (rows, columns)), strict=True)
    parts = zip(bounds, shapes, strict=True)
    return np.concatenate([solve(rows[a:b], columns[a:b], gains[a:b], shape) for (a, b), shape in parts])
