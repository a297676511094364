"""CTracker's colour augmentation."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.datasets.transforms.sample import Sample, frames_of
from mmlt.registry import TRANSFORMS

_LUMA = np.array([0.114, 0.587, 0.299])  # of blue, green and red


def _brightness(image: np.ndarray, change: float) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=1 + change)


def _contrast(image: np.ndarray, change: float) -> np.ndarray:
    mean = _LUMA @ cv2.mean(image)[:3]
    return cv2.LUT(
        image, (mean + (1 + change) * (np.arange(256) - mean)).round().clip(0, 255).astype(np.uint8)
    )


def _saturation(image: np.ndarray, change: float) -> np.ndarray:
    return cv2.transform(image, (1 + change) * np.eye(3) - change * _LUMA)


def _hue(image: np.ndarray, change: float) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += round(change) % 256
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL)


@TRANSFORMS.register_module()
class PhotometricJitter(BaseTransform):
    """Changes brightness, saturation and hue in turn, and contrast second or last, in both frames alike.

    Modified keys: ``img``.

    Args:
        brightness: Its factor is drawn from U[1 - brightness, 1 + brightness].
        contrast: Likewise.
        saturation: Likewise.
        hue: The largest turn, on a circle of 256.
        probability: How often each of the four is applied.
    """

    def __init__(
        self,
        brightness: float = 0.125,
        contrast: float = 0.5,
        saturation: float = 0.5,
        hue: float = 18.0,
        probability: float = 0.5,
    ) -> None:
        self.steps = [(_brightness, brightness), (_saturation, saturation), (_hue, hue)]
        self.contrast, self.probability = contrast, probability

    def transform(self, results: Sample) -> Sample:
        steps = self.steps.copy()
        steps.insert(1 if np.random.random() < 0.5 else len(steps), (_contrast, self.contrast))
        for adjust, limit in steps:
            if np.random.random() < self.probability:
                change = np.random.uniform(-limit, limit)
                for sample in frames_of(results):
                    sample['img'] = adjust(sample['img'], change)
        return results
