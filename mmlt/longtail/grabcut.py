"""A segmenter that needs no download."""

from dataclasses import dataclass

import cv2
import numpy as np

from mmlt.longtail.compositing import Cutout, pixel_box

_MARGIN = 0.25  # of the box's shorter side, sampled as background all round it


@dataclass(frozen=True)
class GrabCutSegmenter:
    """OpenCV's GrabCut, started from the box. It takes milliseconds, and its outlines are rougher than SAM's.

    Attributes:
        resolution: Larger boxes are shrunk to this many pixels on their longer side.
        iterations: Rounds of fitting colours and cutting.
    """

    resolution: int = 96
    iterations: int = 1
    batch_size = 1

    @property
    def fingerprint(self) -> list[object]:
        """All that decides the masks."""
        return ['grabcut', self.resolution, self.iterations]

    def __call__(self, images: list[np.ndarray], boxes: list[np.ndarray]) -> list[list[Cutout]]:
        """For each image, one cut-out for each of its (N, 4) boxes."""
        return [[self._cut(image, box) for box in rows] for image, rows in zip(images, boxes, strict=True)]

    def _cut(self, image: np.ndarray, box: np.ndarray) -> Cutout:
        sides = box[2:] - box[:2]
        margin = max(2, _MARGIN * sides.min()) * np.array([-1, -1, 1, 1])
        left, top, right, bottom = pixel_box(box + margin, image.shape[1::-1])
        crop = image[top:bottom, left:right]
        if crop.size == 0 or sides.min() <= 0:
            return Cutout.take(image, left, top, np.zeros(crop.shape[:2], bool))

        scale = min(1, self.resolution / sides.max())
        width, height = np.ceil(np.array(crop.shape[1::-1]) * scale).astype(int)
        # Each pixel's distance from the box's centre, where its edges are at 1.
        centre = (box[:2] + box[2:]) / 2
        x = np.abs(left + (np.arange(width) + 0.5) * (right - left) / width - centre[0]) * 2 / sides[0]
        y = np.abs(top + (np.arange(height) + 0.5) * (bottom - top) / height - centre[1]) * 2 / sides[1]
        x, y = np.meshgrid(x, y)
        # A certain core down the middle keeps heads and legs, which GrabCut would otherwise shave off.
        labels = np.select(
            [(x / 0.25) ** 2 + (y / 0.9) ** 2 < 1, (x > 1) | (y > 1), x**4 + y**8 < 1],
            [cv2.GC_FGD, cv2.GC_BGD, cv2.GC_PR_FGD],
            cv2.GC_PR_BGD,
        ).astype(np.uint8)

        # The low bit of a label means foreground. GrabCut needs samples of both kinds.
        if 0 < np.count_nonzero(labels & 1) < labels.size:
            small = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
            cv2.setRNGSeed(0)
            back, fore = np.zeros((2, 1, 65))  # room for the two colour models
            cv2.grabCut(small, labels, (0, 0, 0, 0), back, fore, self.iterations, cv2.GC_INIT_WITH_MASK)
        return Cutout.take(image, left, top, cv2.resize((labels & 1) * 255, crop.shape[1::-1]) > 127)
