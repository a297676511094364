"""A copy of a frame to draw on: in BGR, or in a video's own planes, which spares two conversions."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from mmlt.core.video.display import VideoPicture
from mmlt.core.video.images import Picture, decoded
from mmlt.core.video.lettering import Caption, Colour, caption_patch
from mmlt.core.video.planes import Coding, bgr_to_yuv, planes_of


class BgrCanvas:
    """Draws on a copy of a BGR image (H, W, 3).

    Attributes:
        size: (width, height).
        drawn: The copy.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.size = image.shape[1], image.shape[0]
        self.drawn = image.copy()

    def lines(self, paths: Sequence[np.ndarray], colour: Colour, thickness: int) -> None:
        """Join the int32 points (N, 2) of each path."""
        cv2.polylines(self.drawn, paths, False, colour, thickness)

    def write(self, caption: Caption, size: int, x: int, y: int) -> None:
        """Put a `caption_patch` with its top left corner at (x, y), moved inside the frame if need be."""
        _paste(self.drawn, caption_patch(caption, size), x, y)


class YuvCanvas:
    """`BgrCanvas` for a video's picture, in luma and chroma. It takes BGR colours too."""

    def __init__(self, picture: VideoPicture) -> None:
        self.drawn = picture.copy()
        self.size = self.drawn.width, self.drawn.height
        self._coding = Coding.of(self.drawn)
        self._luma, *self._chroma = planes_of(self.drawn)
        self._step = len(self._luma) // len(self._chroma[0])  # pixels to a sample of chroma, each way

    def lines(self, paths: Sequence[np.ndarray], colour: Colour, thickness: int) -> None:
        luma, *chroma = _yuv_colour(colour, self._coding)
        cv2.polylines(self._luma, paths, False, luma, thickness)
        for plane, value in zip(self._chroma, chroma, strict=True):
            # A shift of 1 halves the coordinates.
            cv2.polylines(plane, paths, False, value, math.ceil(thickness / self._step), shift=self._step - 1)

    def write(self, caption: Caption, size: int, x: int, y: int) -> None:
        step = self._step
        luma, *chroma = _yuv_patch(caption, size, self._coding, step)
        _paste(self._luma, luma, x - x % step, y - y % step)  # so that it covers whole samples of chroma
        for plane, patch in zip(self._chroma, chroma, strict=True):
            _paste(plane, patch, x // step, y // step)


Canvas = BgrCanvas | YuvCanvas


def canvas_for(picture: Picture, size: tuple[int, int]) -> Canvas:
    """The canvas on which a frame of (width, height) ``size`` gets to an encoder quickest."""
    if isinstance(picture, VideoPicture):
        return YuvCanvas(picture)
    return BgrCanvas(decoded(picture, size))


@lru_cache(maxsize=1024)
def _yuv_colour(colour: Colour, coding: Coding) -> list[float]:
    return (bgr_to_yuv(coding) @ (*colour, 1)).tolist()


@lru_cache(maxsize=1024)
def _yuv_patch(caption: Caption, size: int, coding: Coding, step: int) -> list[np.ndarray]:
    luma, *chroma = cv2.split(cv2.transform(caption_patch(caption, size), bgr_to_yuv(coding)))
    return [
        luma,
        *(
            cv2.resize(plane, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
            for plane in chroma
        ),
    ]


def _paste(image: np.ndarray, patch: np.ndarray, x: int, y: int) -> None:
    patch = patch[: image.shape[0], : image.shape[1]]
    height, width = patch.shape[:2]
    x = max(min(x, image.shape[1] - width), 0)
    y = max(min(y, image.shape[0] - height), 0)
    image[y : y + height, x : x + width] = patch
