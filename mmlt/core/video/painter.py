"""Boxes, ids and trails drawn on frames."""

import colorsys
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from mmlt.core.structures import BoxTable, Tracks

_GOLDEN_RATIO = 0.618034  # steps of this around the hue circle keep neighbouring ids far apart
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class TrackPainter:
    """Draws the tracks of one video, frame after frame.

    Args:
        classes: names to show beside the ids, when there are several.
        trail: how many frames of each track's path to show.
    """

    def __init__(self, classes: Sequence[str] = (), trail: int = 30) -> None:
        self._classes = classes
        self._feet: deque[dict[int, tuple[int, int]]] = deque(maxlen=trail)

    def draw(self, image: np.ndarray, tracks: Tracks | BoxTable) -> np.ndarray:
        """A copy of the BGR frame (H, W, 3) with its tracks on it."""
        canvas = image.copy()
        side = max(image.shape[:2])
        thickness = max(round(side / 700), 1)
        ids, boxes = tracks.ids.tolist(), tracks.boxes.clip(-side, 2 * side).round().astype(int).tolist()
        self._feet.append({i: ((x1 + x2) // 2, y2) for i, (x1, _, x2, y2) in zip(ids, boxes, strict=True)})
        for track, box, label in zip(ids, boxes, tracks.labels.tolist(), strict=True):
            colour = _colour(track)
            path = np.array([feet[track] for feet in self._feet if track in feet], np.int32)
            cv2.polylines(canvas, [path], False, colour, thickness, cv2.LINE_AA)
            cv2.rectangle(canvas, box[:2], box[2:], colour, thickness)
            caption = f'{self._classes[label]} {track}' if len(self._classes) > 1 else str(track)
            _tag(canvas, caption, box[0], box[1], colour, thickness)
        return canvas


def _colour(track: int) -> list[float]:
    return [255 * channel for channel in colorsys.hsv_to_rgb(track * _GOLDEN_RATIO % 1, 0.65, 1.0)]


def _tag(canvas: np.ndarray, text: str, x: int, y: int, colour: list[float], thickness: int) -> None:
    """Write ``text`` on a patch of ``colour`` above (x, y), moved inside the frame if need be."""
    scale = 0.2 + 0.2 * thickness
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, 1)
    width, height = width + 2 * thickness, height + 2 * thickness
    x, y = max(min(x, canvas.shape[1] - width), 0), max(y, height)
    cv2.rectangle(canvas, (x, y - height), (x + width, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + thickness, y - thickness), _FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
