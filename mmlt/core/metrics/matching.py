"""The best one-to-one matching in every frame, with ties broken as TrackEval breaks them.

TrackEval gives each frame's whole matrix to SciPy. Here most pairs are decided for all frames at once, and
each step leaves less to the next. Take a frame with true boxes A to E, predictions 1 to 5, and these gains::

         1    2    3    4    5
    A  0.9  0.2
    B  0.3  0.8
    C            0.7  0.6
    D            0.7  0.5
    E                      0.4

1. `settle` takes each pair that gains more than all its rivals together: A1 (0.9 > 0.2 + 0.3), B2 and
   E5. C3 is not sure, as 0.7 < 0.6 + 0.7.
2. What is left falls into groups that share no box. If a group's rows all have different first choices, they
   get them; likewise the columns. Here C and D both want 3, and both 3 and 4 want C.
3. SciPy solves the 2 x 2 problem that is left: C4 and D3, for 1.3.
4. It solves that again with those two made a little worse. Had D4 gained 0.6, the answer would change to C3
   and D4, which shows a tie. Only then is the whole matrix solved, as in TrackEval.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.pairs import Pairs, gather, rank, spans
from mmlt.core.metrics.solver import solve
from mmlt.core.threads import map_in_threads

TIE = 1e-9  # Totals closer than this count as equal.
_PAIRS_A_PROBLEM = 64
_MAX_SPREAD = 8  # Steps from box to box, after which a whole frame counts as connected.


class Choice(NamedTuple):
    """(P,) masks of the chosen pairs, and of pairs that an equally good matching may treat otherwise."""

    chosen: np.ndarray
    tied: np.ndarray


def match(pairs: Pairs, gains_of: Callable[[Pairs], np.ndarray]) -> Choice:
    """Choose the pairs with the largest total gain, using no box twice. Two threads share the frames.

    Args:
        pairs: The candidates.
        gains_of: Gives the positive gain of each pair in one of their `Pairs.batches`.
    """
    nothing = Choice(np.empty(0, bool), np.empty(0, bool))
    choices = map_in_threads(lambda part: _match_batch(part, gains_of(part)), pairs.batches())
    return Choice(*map(np.concatenate, zip(nothing, *choices, strict=True)))


def _match_batch(pairs: Pairs, gains: np.ndarray) -> Choice:
    if pairs.is_dense:  # No pair stands out in a pile of boxes, so the first steps would be wasted.
        chosen, tied = np.zeros(len(gains), bool), np.ones(len(gains), bool)
    else:
        chosen, tied = _match_unless_tied(pairs, gains)
    frames = pairs.truth.frames.take(pairs.rows[tied])
    for start, _ in spans(frames):
        inside = in_frame(pairs, frames[start])
        chosen[inside] = match_frame(pairs, frames[start], gains[inside])
    return Choice(chosen, tied)


def _match_unless_tied(pairs: Pairs, gains: np.ndarray) -> Choice:
    tied = np.zeros(len(gains), bool)
    chosen, rest = settle(pairs.rows, pairs.columns, gains, margin=TIE)
    frames = pairs.truth.frames.take(pairs.rows.take(rest))
    for sides in (pairs.rows, pairs.columns), (pairs.columns, pairs.rows):
        choosers, offers = (side.take(rest).astype(np.intp) for side in sides)
        is_first_choice = gains[rest] + TIE >= _best(choosers, gains[rest])
        wishes = np.flatnonzero(is_first_choice)
        clashes = repeats(choosers[wishes]) | repeats(offers[wishes])
        disputed = _connected(choosers, offers, wishes[clashes], frames)
        chosen[rest[is_first_choice & ~disputed]] = True
        rest, frames = rest[disputed], frames[disputed]
        if not len(rest):
            return Choice(chosen, tied)
    chosen[rest], tied[rest] = _solve_frames(pairs.rows[rest], pairs.columns[rest], gains[rest], frames)
    return Choice(chosen, tied)


def _connected(rows: np.ndarray, columns: np.ndarray, seeds: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(P,) mask of the pairs that a chain of shared boxes joins to one of the pairs at ``seeds``.

    Where such a chain is very long, all pairs of its frame are taken to be on it.
    """
    newest, reached = seeds, np.zeros(len(rows), bool)
    for _ in range(_MAX_SPREAD):
        reached[newest] = True
        newest = np.flatnonzero(~(reached | (_unblocked(rows, newest) & _unblocked(columns, newest))))
        if not len(newest):
            return reached
    return reached | np.isin(frames, frames[newest])


def _solve_frames(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, frames: np.ndarray) -> Choice:
    """`solve_and_check` for each of the ascending ``frames``.

    A call costs more than a small problem does. Frames have no box in common, so several share a matrix.
    """
    problems = np.searchsorted(frames, frames) // _PAIRS_A_PROBLEM
    rows, columns = _renumber(rows, problems), _renumber(columns, problems)
    bounds = list(spans(problems))
    starts = [start for start, _ in bounds]
    heights, widths = ((np.maximum.reduceat(side, starts) + 1).tolist() for side in (rows, columns))
    choices = [
        solve_and_check(rows[start:stop], columns[start:stop], gains[start:stop], (height, width))
        for (start, stop), height, width in zip(bounds, heights, widths, strict=True)
    ]
    return Choice(*map(np.concatenate, zip(*choices, strict=True)))


def solve_and_check(
    rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int]
) -> Choice:
    """`solve`, and then once more: the best matching is the only one if it still wins with a handicap."""
    best = solve(rows, columns, gains, shape)
    return Choice(best, best != solve(rows, columns, gains - TIE * best, shape))


def settle(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, margin: float) -> tuple[np.ndarray, ...]:
    """Choose the pairs that gain more than all other pairs of their row and their column together.

    Swapping such a pair into any matching improves it.

    Returns:
        A (P,) mask of those pairs, and the indices of the pairs that they leave possible.
    """
    chosen, rest = np.zeros(len(rows), bool), np.arange(len(rows))
    while len(rest):
        sure = np.flatnonzero(gains - margin > rivals(rows, gains) + rivals(columns, gains))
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
    return gather(free, boxes)


def in_frame(pairs: Pairs, frame: int) -> slice:
    """Where the pairs of one frame are."""
    return pairs.of_rows(slice(*pairs.truth.frames.searchsorted((frame, frame + 1))))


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


def repeats(boxes: np.ndarray) -> np.ndarray:
    """(P,) mask of the pairs whose entry in ``boxes`` another pair has too."""
    return gather(np.bincount(boxes) > 1, boxes)


def _best(boxes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(P,) largest gain among the pairs with the same entry in ``boxes``."""
    best = np.zeros(boxes.max(initial=0) + 1)
    np.maximum.at(best, boxes, gains)
    return gather(best, boxes)


def rivals(boxes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(P,) total gain of the other pairs with the same entry in ``boxes``."""
    return gather(np.bincount(boxes, gains), boxes) - gains


def _renumber(boxes: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """(P,) ranks of ``boxes`` within their ascending ``problems``, of which later ones have later boxes."""
    ranks = rank(boxes)[1]
    boxes_before = np.concatenate(([0], np.maximum.accumulate(ranks) + 1))
    return ranks - boxes_before[np.searchsorted(problems, problems)]
