"""Colour augmentation."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.core.jit import compiled
from mmlt.datasets.transforms.sample import Sample, frames_of
from mmlt.registry import TRANSFORMS


@compiled(fastmath=True, error_model='numpy')
def scale_saturation_and_value(pixels: np.ndarray, saturation: np.float32, value: np.float32) -> None:
    """Multiply HSV's S and V, each up to its maximum, in a flat array of three-channel pixels.

    V is a pixel's top channel, and S sets how far the others lie below it, so no conversion is needed.
    """
    for pixel in range(len(pixels) // 3):
        a, b, c = (
            np.float32(pixels[3 * pixel]),
            np.float32(pixels[3 * pixel + 1]),
            np.float32(pixels[3 * pixel + 2]),
        )
        top = max(a, b, c)
        spread = min(saturation, top / max(top - min(a, b, c), np.float32(1)))
        gain = min(value, np.float32(255) / max(top, np.float32(1)))
        pixels[3 * pixel] = np.int32((top - (top - a) * spread) * gain)
        pixels[3 * pixel + 1] = np.int32((top - (top - b) * spread) * gain)
        pixels[3 * pixel + 2] = np.int32((top - (top - c) * spread) * gain)


@TRANSFORMS.register_module()
class ColorGain(BaseTransform):
    """Multiplies hue, saturation and value, each by a draw from U[1 - gain, 1 + gain].

    Modified keys: ``img``.
    """

    def __init__(self, hue: float = 0.0, saturation: float = 0.5, value: float = 0.5) -> None:
        self.gains = np.array([hue, saturation, value])

    def transform(self, results: Sample) -> Sample:
        hue, saturation, value = 1 + np.random.uniform(-self.gains, self.gains)
        for sample in frames_of(results):
            image = np.ascontiguousarray(sample['img'])
            if hue != 1:
                hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
                hsv[..., 0] = cv2.LUT(hsv[..., 0], (np.arange(256) * hue % 180).astype(np.uint8))
                image = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
            scale_saturation_and_value(image.reshape(-1), np.float32(saturation), np.float32(value))
            sample['img'] = image
        return results
