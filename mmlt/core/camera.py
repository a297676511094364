"""How the camera moves between frames, measured on small grey copies of them."""

from typing import NamedTuple

import cv2
import numpy as np

from mmlt.core.boxes import overlaps
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Detections

THUMBNAIL_SIDE = 320
"""The longer side of a thumbnail, in pixels."""

# Where the picture is followed, as fractions of its sides.
_GRID = np.stack(np.meshgrid(np.linspace(0.05, 0.95, 12), np.linspace(0.06, 0.94, 8)), -1).reshape(-1, 2)
_MIN_POINTS = 8
_MIN_OBJECTS = 4


class Thumbnail(NamedTuple):
    """A small copy of a whole frame.

    Attributes:
        image: (h, w) uint8 grey.
        scale: Source pixels to one of its pixels, along x and y.
    """

    image: np.ndarray
    scale: tuple[float, float]


class Motion(NamedTuple):
    """The camera's motion since the frame before, for a caller who has measured it already.

    Attributes:
        matrix: 2x3, from that frame's source pixels to this one's.
    """

    matrix: np.ndarray


View = Thumbnail | Motion
"""What an associator may be told about a frame besides its detections."""


def thumbnail(image: np.ndarray, source_size: tuple[int, int]) -> Thumbnail:
    """Shrink a whole frame, BGR or grey and at any resolution, whose source has the given (width, height)."""
    shrink = min(1.0, THUMBNAIL_SIDE / max(source_size))
    width, height = (max(1, round(side * shrink)) for side in source_size)
    # Sampling at twice the size and then averaging takes a fraction of the time of averaging every pixel.
    image = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return Thumbnail(small, (source_size[0] / width, source_size[1] / height))


def estimate_motion(before: Thumbnail, after: Thumbnail, objects: np.ndarray) -> np.ndarray | None:
    """The shift, rotation and zoom of the background, from the optical flow of a grid of points.

    Args:
        before: The earlier frame.
        after: The later frame.
        objects: (N, 4) boxes in the earlier frame that may move by themselves, in source pixels.

    Returns:
        A 2x3 matrix from source pixels of ``before`` to those of ``after``, or None if too little background
        can be followed, as after a cut.
    """
    if before.image.shape != after.image.shape:
        return None
    scale = np.array(before.scale)
    points = _GRID * before.image.shape[::-1]
    covered = overlaps(np.hstack([(points - 2) * scale, (points + 2) * scale]), objects).rows
    points = np.delete(points, covered, axis=0).astype(np.float32)
    if len(points) < _MIN_POINTS:
        return None
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before.image, after.image, points, points.copy(), winSize=(9, 9), maxLevel=3, criteria=stop
    )
    found = status.ravel() > 0
    if found.sum() < _MIN_POINTS:
        return None
    matrix, agree = cv2.estimateAffinePartial2D(
        points[found] * scale, moved[found] * scale, ransacReprojThreshold=scale[0], maxIters=100
    )
    return matrix if matrix is not None and agree.sum() >= max(_MIN_POINTS, found.sum() / 4) else None


def common_shift(residuals: np.ndarray) -> np.ndarray:
    """The camera's (2,) shift without pictures: what the (N, 2) residuals of matched tracks have in common.

    It is their median, shrunk towards 0 unless it stands out from their scatter. Too few objects may be
    moving together by choice, and give 0.
    """
    count = len(residuals)
    if count < _MIN_OBJECTS:
        return np.zeros(2)
    shift = []
    for ordered in np.sort(residuals.T).tolist():
        median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        scatter = ordered[-1 - count // 4] - ordered[count // 4]
        shift.append(median**3 / (median**2 + 1.5 * scatter**2 / count + 1e-12))
    return np.array(shift)


class CameraFollower:
    """Measures the camera's motion through one video."""

    def __init__(self) -> None:
        self._last: tuple[Thumbnail, np.ndarray] | None = None

    def follow(self, view: View | None, detections: Detections) -> np.ndarray | None:
        """Take the next frame, and return the 2x3 motion since the one before if it can be told."""
        last, self._last = self._last, None
        if not isinstance(view, Thumbnail):
            return None if view is None else view.matrix
        self._last = view, detections.boxes[detections.scores > detections.scores.max(initial=0) / 2]
        return None if last is None else estimate_motion(last[0], view, last[1])


def is_moving(sequence: VideoSequence) -> bool:
    """Whether the camera moves, judged from 8 pairs of frames a quarter of a second apart.

    It does if, in a third of the pairs that can be measured, a corner shifts by 0.2% of the diagonal.
    """
    shifts = []
    for frame, *images in sequence.sample_pairs(8, 0.25):
        before, after = (thumbnail(image, (image.shape[1], image.shape[0])) for image in images)
        objects = np.empty((0, 4)) if sequence.annotations is None else sequence.annotations.at(frame).boxes
        matrix = estimate_motion(before, after, objects)
        if matrix is not None:
            size = np.multiply(before.image.shape[::-1], before.scale)
            corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size
            shift = corners @ matrix[:, :2].T + matrix[:, 2] - corners
            shifts.append(np.linalg.norm(shift, axis=1).max() / np.linalg.norm(size))
    return bool(shifts and np.mean(np.greater(shifts, 0.002)) >= 1 / 3)
