"""Putting cut-out objects onto a frame, and what that hides."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmlt.core.jit import compiled

_Box = tuple[float, float, float, float]


def pixel_box(box: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The whole pixels that a box touches, within an image of ``size``."""
    left, top = np.clip(np.floor(box[:2]), 0, size)
    right, bottom = np.clip(np.ceil(box[2:]), 0, size)
    return int(left), int(top), int(right), int(bottom)


@dataclass(frozen=True, eq=False)
class Cutout:
    """One object's pixels.

    Attributes:
        corner: (2,) integer x and y of the patch's top-left pixel in the frame.
        mask: (h, w) bool.
        patch: (h, w, 3), meaningful under the mask.
    """

    corner: np.ndarray
    mask: np.ndarray
    patch: np.ndarray

    @classmethod
    def take(cls, image: np.ndarray, left: int, top: int, mask: np.ndarray) -> Self:
        """Cut from ``image`` with a mask that starts at (left, top)."""
        height, width = mask.shape
        return cls(np.array([left, top]), mask, image[top : top + height, left : left + width])

    @property
    def window(self) -> tuple[slice, slice]:
        """The patch's rows and columns in the frame."""
        (left, top), (height, width) = self.corner, self.mask.shape
        return slice(top, top + height), slice(left, left + width)

    def moved(self, shift: np.ndarray) -> Self:
        """Shifted by whole pixels, so that nothing is resampled."""
        return type(self)(self.corner + np.rint(shift).astype(np.int64), self.mask, self.patch)

    def within(self, box: np.ndarray) -> Self:
        """The part inside a box."""
        left, top, right, bottom = pixel_box(box - np.tile(self.corner, 2), self.mask.shape[::-1])
        window = slice(top, bottom), slice(left, right)
        return type(self)(self.corner + np.array([left, top]), self.mask[window], self.patch[window])


@dataclass(frozen=True, eq=False)
class Layer:
    """Scattered pixels of a frame, kept as runs so that painting costs only the bytes that change.

    Attributes:
        runs: (R, 2) start and stop of each run, in pixels of the flattened frame.
        pixels: (3 P,) uint8, the runs end to end.
    """

    runs: np.ndarray
    pixels: np.ndarray

    @classmethod
    def take(cls, image: np.ndarray, runs: np.ndarray) -> Self:
        """The pixels of ``image`` under ``runs``."""
        layer = cls(runs, np.empty(3 * np.sum(runs[:, 1] - runs[:, 0]), np.uint8))
        _transfer(image.reshape(-1), runs, layer.pixels, False)
        return layer

    def paint(self, image: np.ndarray) -> np.ndarray:
        """``image`` with the layer on top. A contiguous image is changed in place."""
        image = np.require(image, requirements=['C', 'W'])
        _transfer(image.reshape(-1), self.runs, self.pixels, True)
        return image


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(R, 2) start and stop of each run of a flattened boolean mask."""
    return np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)).reshape(-1, 2)


def mask_of(runs: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The inverse of `runs_of`: an (H, W) boolean mask."""
    lengths = np.diff(runs.ravel(), prepend=0, append=size[0] * size[1])
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size[::-1])


def flatten(cutouts: Iterable[tuple[Cutout, bool]], size: tuple[int, int]) -> Layer:
    """Stack cut-outs, the last on top, into one layer.

    Args:
        cutouts: Each with True if it is pasted, or False if the frame already shows it. The second kind
            makes a hole in what lies under it.
        size: The frame's.
    """
    covered, canvas = np.zeros(size[::-1], bool), np.empty((*size[::-1], 3), np.uint8)
    for cutout, pasted in cutouts:
        part = cutout.within(np.array([0, 0, *size]))
        covered[part.window][part.mask] = pasted
        np.copyto(canvas[part.window], part.patch, where=part.mask[..., None])
    return Layer.take(canvas, runs_of(covered))


@compiled()
def _transfer(image: np.ndarray, runs: np.ndarray, pixels: np.ndarray, into_image: bool) -> None:
    done = 0
    for start, stop in runs:
        source, target = image[3 * start : 3 * stop], pixels[done : done + 3 * (stop - start)]
        if into_image:
            source, target = target, source
        for index in range(min(len(source), len(target))):
            target[index] = source[index]
        done += 3 * (stop - start)


@compiled()
def _corners(boxes: np.ndarray, row: int) -> _Box:
    """A row as a tuple, which is several times cheaper to pass around than an array view."""
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]


@compiled()
def _share_hidden(box: _Box, other: _Box) -> float:
    if other[3] <= box[3]:
        return 0.0
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = box[3] - max(box[1], other[1])
    return width * height / ((box[2] - box[0]) * (box[3] - box[1])) if width > 0 and height > 0 else 0.0


@compiled()
def unhidden(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) the share of each box that nearer ``others`` leave in view, as if each hid it independently.

    The nearer of two boxes is the one whose bottom edge is lower, as in MOTChallenge's own visibility.
    """
    shares = np.ones(len(boxes))
    for index in range(len(boxes)):
        box = _corners(boxes, index)
        for other in range(len(others)):
            shares[index] *= 1 - _share_hidden(box, _corners(others, other))
    return shares


@compiled()
def in_front(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) whether each box hides part of any of ``others``."""
    found = np.zeros(len(boxes), np.bool_)
    for index in range(len(boxes)):
        box = _corners(boxes, index)
        for other in range(len(others)):
            found[index] |= _share_hidden(_corners(others, other), box) > 0
    return found
