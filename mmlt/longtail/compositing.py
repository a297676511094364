"""Putting cut-out objects onto a frame, and what that hides."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmlt.core.jit import compiled

_Box = tuple[float, float, float, float]

_MIN_FILL = 0.05  # A mask that fills less of its box than this shows nobody.
_LEAST_IN_VIEW = 0.2  # Someone who is hidden already counts as this visible, so that a paste may graze them.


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

    def fills(self, box: np.ndarray) -> bool:
        """Whether the segmenter found anything in a box."""
        return bool(self.within(box).mask.sum() > _MIN_FILL * np.prod(box[2:] - box[:2]))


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
def _share_covered(box: _Box, other: _Box) -> float:
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return width * height / ((box[2] - box[0]) * (box[3] - box[1])) if width > 0 and height > 0 else 0.0


@compiled()
def _share_hidden(box: _Box, other: _Box) -> float:
    return _share_covered(box, other) if other[3] > box[3] else 0.0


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


def spares_others(
    pastes: np.ndarray, pastes_in_view: np.ndarray, real: np.ndarray, real_in_view: np.ndarray, keep: float
) -> np.ndarray:
    """(P,) which of a frame's pastes can go in together and leave everyone a share of what was in view.

    Pastes are admitted from far to near, so each can hide real objects and earlier pastes, but no later
    one. Boxes do not say which part of an object is in view, so a paste is taken to cover that very part.

    Args:
        pastes: (P, 4) boxes.
        pastes_in_view: (P,) the share of each that real objects leave in view.
        real: (R, 4) boxes of the objects that the frame shows.
        real_in_view: (R,) the share of each that is in view.
        keep: The share of its visible part that each must keep.
    """
    if keep == 0:
        return np.ones(len(pastes), bool)
    boxes = np.concatenate((pastes, real))
    may_lose = (1 - keep) * np.maximum(np.concatenate((pastes_in_view, real_in_view)), _LEAST_IN_VIEW)
    shown = np.arange(len(boxes)) >= len(pastes)
    _admit(boxes, np.argsort(pastes[:, 3], kind='stable'), may_lose, shown)
    return shown[: len(pastes)]


@compiled()
def _admit(boxes: np.ndarray, pastes: np.ndarray, may_lose: np.ndarray, shown: np.ndarray) -> None:
    """Mark as ``shown`` each of the rows ``pastes`` that takes no more from any box than it ``may_lose``."""
    lost = np.empty(len(boxes))
    for paste in pastes:
        fits = True
        for other in range(len(boxes)):
            is_under = shown[other] and boxes[other, 3] <= boxes[paste, 3]  # a paste goes over its equals
            lost[other] = _share_covered(_corners(boxes, other), _corners(boxes, paste)) if is_under else 0
            fits &= lost[other] <= may_lose[other]
        if fits:
            shown[paste] = True
            for other in range(len(boxes)):
                may_lose[other] -= lost[other]


@compiled()
def in_front(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N,) whether each box hides part of any of ``others``."""
    found = np.zeros(len(boxes), np.bool_)
    for index in range(len(boxes)):
        box = _corners(boxes, index)
        for other in range(len(others)):
            found[index] |= _share_hidden(_corners(others, other), box) > 0
    return found
