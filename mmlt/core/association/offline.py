"""Improving a whole video's tracks with hindsight."""

from dataclasses import replace

import numpy as np

from mmlt.core.assignment import assign
from mmlt.core.boxes import overlaps, paired_iou, to_centres, to_corners
from mmlt.core.limits import MAX_OVERLAPS
from mmlt.core.structures import BoxTable

_VELOCITY_SECONDS = 0.5


def refine(
    table: BoxTable,
    fps: float,
    max_gap: float = 1.0,
    link_gap: float = 3.0,
    link_iou: float = 0.5,
    smoothing: float = 0.08,
    *,
    size: tuple[int, int] | None = None,
    stride: int = 1,
    times: np.ndarray | None = None,
) -> BoxTable:
    """Link broken tracks, fill their gaps and smooth them.

    Args:
        table: The tracks of one video. Rows with a score of 0 are taken for predictions, and are replaced.
        fps: The video's frame rate.
        max_gap: The longest gap that is filled, in seconds.
        link_gap: The longest gap across which two tracks are linked, in seconds.
        link_iou: The least overlap of two tracks, each carried on to the middle of the gap between them.
        smoothing: The standard deviation of the window that smooths boxes, in seconds.

    Returns:
        The tracks, sorted by frame. Linked tracks take the id of the earliest, and filled rows score 0.
    """
    if table.scores.any():
        table = table[table.scores != 0]
    if not len(table):
        return table
    table = _by_track(table)
    table = _by_track(replace(table, ids=_linked_ids(table, round(link_gap * fps), fps, link_iou)))
    table = _smooth(_fill(table, round(max_gap * fps)), smoothing * fps)
    return table[np.lexsort((table.ids, table.frames))]


def _by_track(table: BoxTable) -> BoxTable:
    return table[np.lexsort((table.frames, table.ids))]


def _linked_ids(table: BoxTable, longest: int, fps: float, min_iou: float) -> np.ndarray:
    """Each row's id once tracks that end are joined to those that continue them."""
    _, first, counts = np.unique(table.ids, return_index=True, return_counts=True)
    last, frames, centres = first + counts - 1, table.frames, to_centres(table.boxes)
    reach = np.minimum(counts - 1, max(1, round(_VELOCITY_SECONDS * fps)))

    def velocity(early: np.ndarray, late: np.ndarray) -> np.ndarray:
        elapsed = np.maximum(frames[late] - frames[early], _VELOCITY_SECONDS * fps)
        return (centres[late] - centres[early]) * (1, 1, 0, 0) / elapsed[:, None]

    def swept(rows: np.ndarray, speed: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        travel = np.abs(speed[:, 0]) * (longest + 1) / 2
        return np.column_stack([start, table.boxes[rows, 0] - travel, stop, table.boxes[rows, 2] + travel])

    leaving, arriving = velocity(last - reach, last), velocity(first, first + reach)
    # Candidates are found as rectangles that overlap in the plane of time and x.
    ends, starts, _ = overlaps(
        swept(last, leaving, frames[last] + 1, frames[last] + longest + 2),
        swept(first, arriving, frames[first], frames[first] + 1),
        MAX_OVERLAPS,
    )
    before, after = last[ends], first[starts]
    half = (frames[after] - frames[before])[:, None] / 2
    meeting = centres[before] + half * leaving[ends], centres[after] - half * arriving[starts]
    gains = paired_iou(*map(to_corners, meeting)) - min_iou
    chosen = assign(ends, starts, gains * (table.labels[before] == table.labels[after]), (len(first),) * 2)

    ids = table.ids[first]
    for pair in chosen[frames[after[chosen]].argsort()]:
        ids[starts[pair]] = ids[ends[pair]]
    return np.repeat(ids, counts)


def _fill(table: BoxTable, longest: int) -> BoxTable:
    """Interpolate across gaps of up to ``longest`` frames. Rows stay sorted by track."""
    steps = np.ones(len(table), np.int64)
    gaps = np.diff(table.frames)
    steps[:-1] = np.where((np.diff(table.ids) == 0) & (gaps <= longest + 1), gaps, 1)
    rows = np.repeat(np.arange(len(table)), steps)
    elapsed = np.arange(len(rows)) - np.repeat(steps.cumsum() - steps, steps)
    filled = table[rows]
    change = table.boxes[rows + (elapsed > 0)] - filled.boxes
    return replace(
        filled,
        frames=filled.frames + elapsed,
        boxes=filled.boxes + change * (elapsed / steps[rows])[:, None],
        scores=filled.scores * (elapsed == 0),
    )


def _smooth(table: BoxTable, sigma: float) -> BoxTable:
    """Average boxes over Gaussian windows. These narrow at a run's ends, which keeps steady motion exact."""
    total, weights = table.boxes.astype(np.float64), np.ones(len(table))
    for k in range(1, min(int(3 * sigma), (len(table) - 1) // 2) + 1):
        early, late = slice(None, -2 * k), slice(2 * k, None)
        whole = (table.ids[early] == table.ids[late]) & (table.frames[late] - table.frames[early] == 2 * k)
        if not whole.any():
            break
        weight = whole * np.exp(-((k / sigma) ** 2) / 2)
        total[k:-k] += weight[:, None] * (table.boxes[early] + table.boxes[late])
        weights[k:-k] += 2 * weight
    return replace(table, boxes=total / weights[:, None])
