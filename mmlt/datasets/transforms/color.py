"""Colour augmentation."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.datasets.transforms.sample import Frame, frames_of
from mmlt.registry import TRANSFORMS


@TRANSFORMS.register_module()
class ColorGain(BaseTransform):
    """Multiplies hue, saturation and value, each by a draw from U[1 - gain, 1 + gain].

    Modified keys: ``img``.
    """

    def __init__(self, hue: float = 0.0, saturation: float = 0.5, value: float = 0.5) -> None:
        self.gains = np.array([hue, saturation, value])

    def transform(self, results: Frame) -> Frame:
        levels = np.arange(256)[:, None] * (1 + np.random.uniform(-self.gains, self.gains))
        levels[:, 0] %= 180
        table = levels.clip(0, 255).astype(np.uint8)[None]
        for frame in frames_of(results):
            hsv = cv2.cvtColor(frame['img'], cv2.COLOR_BGR2HSV)
            frame['img'] = cv2.cvtColor(cv2.LUT(hsv, table, hsv), cv2.COLOR_HSV2BGR, hsv)
        return results
