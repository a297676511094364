"""Non-maximum suppression, class by class."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numba import njit

from mmlt.core.errors import MmltError
from mmlt.core.jit import compiled
from mmlt.core.structures import Detections


def diou_nms(detections: Detections, iou_threshold: float = 0.6, exponent: float = 0.7) -> Detections:
    """CSTrack's NMS, which spares boxes whose centres lie apart (Zheng et al., 2020).

    A box goes if IoU - (centre distance^2 / hull diagonal^2)^``exponent`` with a better one exceeds
    ``iou_threshold``.
    """
    return _keep_best(detections, -math.inf, False, iou_threshold, exponent)


def soft_nms(detections: Detections, sigma: float = 0.5, score_threshold: float = 0.4) -> Detections:
    """CTracker's Gaussian soft-NMS (Bodla et al., 2017), with sides counted as x2 - x1 + 1.

    Each better box multiplies a score by exp(-IoU^2 / ``sigma``). Scores above ``score_threshold`` stay.
    """
    return _keep_best(detections, score_threshold, True, sigma, 0)


_METHODS: dict[str, Callable[..., Detections]] = {'diou': diou_nms, 'soft': soft_nms}


def suppress(detections: Detections, settings: Mapping[str, Any]) -> Detections:
    """Apply the method that ``settings['type']`` names, with the other settings as its arguments.

    Returns:
        The survivors, by falling score.
    """
    arguments = dict(settings)
    if (name := arguments.pop('type', None)) not in _METHODS:
        raise MmltError(f'The suppression type is {name!r}. Use one of: {", ".join(_METHODS)}.')
    return _METHODS[name](detections, **arguments)


def _keep_best(detections: Detections, floor: float, soft: bool, level: float, exponent: float) -> Detections:
    boxes = np.ascontiguousarray(detections.boxes, np.float64)
    scores, labels = detections.scores.astype(np.float64), detections.labels.astype(np.int64)
    kept = _greedy(boxes, scores, labels, float(floor), soft, float(level), float(exponent))
    return replace(detections[kept], scores=scores[kept].astype(detections.scores.dtype))


@compiled(nogil=True)
def _greedy(
    boxes: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    floor: float,
    soft: bool,
    level: float,
    exponent: float,
) -> np.ndarray:
    """Pick the best row left and lower its rivals' ``scores`` in place, until none is above ``floor``.

    ``level`` is sigma if ``soft``, and otherwise the threshold.
    """
    left = np.flatnonzero(scores > floor)
    kept, count, extra = np.empty_like(left), 0, 1.0 if soft else 0.0
    while len(left):
        best = kept[count] = left[scores[left].argmax()]
        count += 1
        remaining = 0
        for place in range(len(left)):
            row = int(left[place])
            if row == best:
                continue
            overlap = _iou(boxes, best, row, extra) if labels[row] == labels[best] else 0.0
            if soft and overlap > 0:
                scores[row] *= math.exp(-(overlap**2) / level)
            elif not soft and overlap > level and overlap - _distance(boxes, best, row) ** exponent > level:
                scores[row] = floor
            if scores[row] > floor:
                left[remaining] = row
                remaining += 1
        left = left[:remaining]
    return kept[:count]


@njit(inline='always')
def _iou(boxes: np.ndarray, i: int, j: int, extra: float) -> float:
    width = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0]) + extra
    height = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1]) + extra
    if width <= 0 or height <= 0:
        return 0.0
    first = (boxes[i, 2] - boxes[i, 0] + extra) * (boxes[i, 3] - boxes[i, 1] + extra)
    second = (boxes[j, 2] - boxes[j, 0] + extra) * (boxes[j, 3] - boxes[j, 1] + extra)
    return width * height / (first + second - width * height)


@njit(inline='always')
def _distance(boxes: np.ndarray, i: int, j: int) -> float:
    """The squared distance of two boxes' centres, over the squared diagonal of their hull."""
    shift = diagonal = 0.0
    for low in range(2):
        high = low + 2
        shift += ((boxes[i, low] + boxes[i, high] - boxes[j, low] - boxes[j, high]) / 2) ** 2
        diagonal += (max(boxes[i, high], boxes[j, high]) - min(boxes[i, low], boxes[j, low])) ** 2
    return shift / diagonal
