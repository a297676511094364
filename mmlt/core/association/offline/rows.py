"""The detections of a video's tracks, with what refinement needs to know about each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmlt.core.boxes import to_corners
from mmlt.core.structures import Columns

SAMPLES = 12
"""A stretch of a track is summed up from at most this many of its rows."""

_CHUNK = 1024  # stretches whose embeddings are gathered at once
_LEAST_LOSS = 0.1  # Seconds for which a track must be missed to count as lost.
_CHORD = 0.4  # Seconds on either side of a row over which its swerve is measured.


@dataclass(frozen=True, eq=False)
class Rows(Columns):
    """Rows that are sorted by track, and then by time.

    Attributes:
        boxes: (N, 4) centre x, centre y, width and height.
        ids: (N,) ascending, the track or the piece of one that each belongs to.
        times: (N,) seconds.
        frames: (N,).
        labels: (N,).
        confidence: (N,) the scores on the scale of ``fusion``.
        weights: (N,) how far each is trusted: less if it scores low, or overlaps another.
        sources: (N,) the row of the table that each came from; -1 for one that fills a gap.
    """

    boxes: np.ndarray
    ids: np.ndarray
    times: np.ndarray
    frames: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    weights: np.ndarray
    sources: np.ndarray

    def continues(self) -> np.ndarray:
        """The (N - 1,) mask of the rows that the next row's track continues."""
        return self.ids[1:] == self.ids[:-1]

    def gaps_over(self, seconds: float) -> np.ndarray:
        """The (N - 1,) mask of the rows that the next row follows by more than ``seconds``."""
        return np.diff(self.times) > 1.001 * seconds

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The (T,) first and last row of each track."""
        (breaks,) = (~self.continues()).nonzero()
        return np.r_[0, breaks + 1], np.r_[breaks, len(self) - 1]

    def reach(self, rows: np.ndarray, seconds: float | np.ndarray) -> np.ndarray:
        """The furthest row of the same track within ``seconds`` after each of ``rows``, or before if < 0."""
        # On this clock each track starts long after the one before has ended.
        pause = 2 * np.max(np.abs(seconds)) + 1
        clock = np.r_[0, np.where(self.continues(), np.diff(self.times), pause).cumsum()]
        later = clock.searchsorted(clock[rows] + seconds + 1e-6, 'right') - 1
        return np.where(np.less(seconds, 0), clock.searchsorted(clock[rows] + seconds - 1e-6), later)

    def sample(self, near: np.ndarray, far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(K, `SAMPLES`) rows spread from ``near`` to ``far``, and their weights; a repeat weighs 0."""
        picked = np.rint(np.linspace(near, far, SAMPLES, axis=1)).astype(np.int64)
        return picked, self.weights[picked] * (np.diff(picked, axis=1, prepend=-1) != 0)


class Heading(NamedTuple):
    """Where some tracks are, at one end of a stretch.

    Attributes:
        boxes: (K, 4) centres and sizes.
        velocities: (K, 4) a second, forwards in time.
    """

    boxes: np.ndarray
    velocities: np.ndarray

    def after(self, seconds: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The boxes, carried on at their velocities. Their sizes stay."""
        return self.boxes[which] + self.velocities[which] * (1, 1, 0, 0) * seconds[:, None]


def heading(rows: Rows, near: np.ndarray, window: float) -> Heading:
    """Fit a line to the rows just after each of ``near``, or just before it if ``window`` is negative."""
    picked, weights = rows.sample(near, rows.reach(near, 3 * window))
    offsets = rows.times[picked] - rows.times[near, None]
    weights = weights * np.exp(-offsets / window)
    weights /= weights.sum(axis=1, keepdims=True)
    mean_offset = np.vecdot(weights, offsets)
    offsets -= mean_offset[:, None]
    # The ridge pulls the velocity of a very short stretch towards 0.
    ridge = (window / 10) ** 2
    spread = np.vecdot(weights, offsets**2) + ridge
    boxes = rows.boxes[picked]
    velocities = np.einsum('ks,ksc->kc', weights * offsets, boxes) / spread[:, None]
    fitted = np.einsum('ks,ksc->kc', weights, boxes) - velocities * mean_offset[:, None]
    fitted[:, 2:] = np.maximum(fitted[:, 2:], rows.boxes[near, 2:] / 2)
    return Heading(fitted, velocities)


def mean_looks(rows: Rows, embeddings: np.ndarray, near: np.ndarray, window: float) -> np.ndarray:
    """The (K, D) unit mean of the embeddings within ``window`` seconds of ``near``; zeros if it has none."""
    picked, weights = rows.sample(near, rows.reach(near, window))
    means = np.empty((len(near), embeddings.shape[1]), np.float32)
    for start in range(0, len(near), _CHUNK):
        part = slice(start, start + _CHUNK)
        gathered = embeddings[rows.sources[picked[part]]].astype(np.float32)
        means[part] = (weights[part, None].astype(np.float32) @ gathered)[:, 0]
    means[~np.isfinite(means).all(axis=1)] = 0
    means /= np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12)
    return means


class Scene(NamedTuple):
    """What the tracks tell about their video.

    Attributes:
        interval: The time between two frames that were tracked.
        view: The frame as an xyxy box.
        swerve: (4,) how far objects stray from steady motion within a second, in widths and heights.
        turnover: How many tracks begin for each second that a track lasts.
        return_rate: The share of lost tracks that were found again.
    """

    interval: float
    view: np.ndarray
    swerve: np.ndarray
    turnover: float
    return_rate: float

    @property
    def window(self) -> float:
        """Seconds over which a track's velocity is measured."""
        return max(0.35, self.interval)


def measure_scene(rows: Rows, interval: float, size: tuple[int, int] | None) -> Scene:
    """Without a ``size``, the frame is taken to end where the boxes do."""
    corners, (first, last) = to_corners(rows.boxes), rows.bounds()
    extent = np.r_[corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)]
    view = extent if size is None else np.r_[0, 0, size]
    seconds = (last - first + 1) * interval
    returns = np.count_nonzero(rows.continues() & rows.gaps_over(interval + _LEAST_LOSS))
    departures = np.count_nonzero(rows.times[last] < rows.times.max() - 1)
    # Imaginary tracks and returns stand in for what a short video cannot tell.
    turnover = (seconds.clip(0, 1).sum() + 2) / (seconds.sum() + 20)
    return_rate = (returns + 5) / (returns + departures + 5)
    return Scene(interval, view, _swerve(rows, interval), turnover, return_rate)


def _swerve(rows: Rows, interval: float) -> np.ndarray:
    """The mean distance of a row from the chord between two others, scaled to a second.

    That distance grows as time to the power of 1.5 when velocities take a random walk.
    """
    middle = np.arange(0, len(rows), 1 + len(rows) // 20_000)
    chord = max(_CHORD, 1.01 * interval)
    early, late = rows.reach(middle, -chord), rows.reach(middle, chord)
    before, after = rows.times[middle] - rows.times[early], rows.times[late] - rows.times[middle]
    (whole,) = (np.minimum(before, after) > chord / 2).nonzero()
    if not len(whole):
        return np.full(4, 0.2)
    share = (before[whole] / (before + after)[whole])[:, None]
    expected = (1 - share) * rows.boxes[early[whole]] + share * rows.boxes[late[whole]]
    boxes = rows.boxes[middle[whole]]
    return np.mean(np.abs(boxes - expected) / boxes[:, [2, 3, 2, 3]], axis=0) / chord**1.5 + 0.02


def leaves_view(boxes: np.ndarray, carried_on: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Whether carrying each of (K, 4) boxes on takes a good part more of it out of the xyxy ``view``."""

    def outside(centres: np.ndarray) -> np.ndarray:
        beyond = np.maximum(view[:2] - centres[:, :2], centres[:, :2] - view[2:]) / centres[:, 2:] + 0.5
        return np.maximum(beyond, 0)

    return (outside(carried_on) - outside(boxes) > 0.25).any(axis=1)
