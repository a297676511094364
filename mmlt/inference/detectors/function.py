"""A user's function as a detector."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmlt.inference.detectors.base import Detector, DetectorOptions
from mmlt.inference.foreign import class_names_in, names_in_order


class FunctionDetector(Detector):
    """Calls ``function`` on each (H, W, 3) uint8 BGR frame, in order and from the caller's thread."""

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        super().__init__(getattr(function, '__name__', type(function).__name__), DetectorOptions())
        self.classes = names_in_order(class_names_in(function))  # which an ultralytics model has
        self._function = function

    def detect(self, images: list[np.ndarray], min_score: float) -> list[Any]:
        return [self._function(image) for image in images]
