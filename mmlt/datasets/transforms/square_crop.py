"""CTracker's geometric augmentation."""

import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.core.boxes import area, intersection
from mmlt.datasets.transforms.geometry import random_mirror, translation, warp_boxes, warp_image
from mmlt.datasets.transforms.sample import Sample, frames_of, keep_boxes
from mmlt.registry import TRANSFORMS

_TRIES = 20
_IMAGENET_MEAN = (104, 116, 124)  # BGR


@TRANSFORMS.register_module()
class RandomSquareCrop(BaseTransform):
    """Crops, expands, resizes and flips both frames of a pair alike, in one warp.

    The crop is placed so that each frame has a box in it. If that fails, the whole frame is used. Where
    the frame's shorter side is under three quarters of ``size``, crops are resized to half of it and padded.

    Modified keys: ``img``, ``img_shape`` and the box keys.

    Args:
        size: The side of the result, in pixels.
        side: The range of the crop's side, as a fraction of the frame's shorter side.
        min_inside: A box stays, unclipped, if more than this fraction of its area is in the crop.
        expand: The probability of placing the crop at random on a larger, blank canvas.
        max_expansion: How many times larger that canvas can be.
        flip: The probability of a horizontal flip.
    """

    def __init__(
        self,
        size: int = 512,
        side: tuple[float, float] = (0.3, 0.8),
        min_inside: float = 0.2,
        expand: float = 0.25,
        max_expansion: float = 3.0,
        flip: float = 0.5,
    ) -> None:
        self.size, self.side, self.min_inside = size, side, min_inside
        self.expand, self.max_expansion, self.flip = expand, max_expansion, flip

    def transform(self, results: Sample) -> Sample:
        samples = frames_of(results)
        left, top, right, bottom = window = self._window(samples)
        matrix = self._placement(max(right - left, bottom - top), min(results['img'].shape[:2]))
        for sample in samples:
            crop, shape = sample['img'][top:bottom, left:right], (self.size, self.size)
            sample['img'], sample['img_shape'] = warp_image(crop, matrix, shape, _IMAGENET_MEAN), shape
            keep_boxes(sample, self._inside(sample['gt_bboxes'], window))
            sample['gt_bboxes'] = warp_boxes(sample['gt_bboxes'], matrix @ translation(-left, -top))
        return results

    def _inside(self, boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
        return intersection(boxes, windows) > self.min_inside * area(boxes)

    def _window(self, samples: list[Sample]) -> np.ndarray:
        """The part of the frames to use, as an integer box."""
        height, width = samples[0]['img'].shape[:2]
        side = max(int(np.random.uniform(*self.side) * min(height, width)), 1)
        origins = np.random.randint((width - side + 1, height - side + 1), size=(_TRIES, 2))
        windows = np.hstack([origins, origins + side])
        for sample in samples:
            windows = windows[self._inside(sample['gt_bboxes'], windows[:, None]).any(1)]
        return windows[0] if len(windows) else np.array([0, 0, width, height])

    def _placement(self, side: int, frame_side: int) -> np.ndarray:
        """The 3x3 matrix from a crop's pixels to the result's."""
        canvas = side * (np.random.uniform(1, self.max_expansion) if np.random.random() < self.expand else 1)
        shift = translation(*np.random.uniform(0, canvas - side, 2))
        target = self.size if frame_side >= 0.75 * self.size else self.size / 2
        return random_mirror(target, self.flip) @ np.diag([target / canvas, target / canvas, 1]) @ shift
