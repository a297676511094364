"""Bringing the values of 12-bit, 16-bit and float images to 8 bits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)  # of floats, and of sensors' bit depths
_OUTLIERS = 0.01  # per cent at each end, for dead and hot pixels
_MIN_CONTRAST = 0.25  # of a sensor's scale
_MAX_SAMPLES = 200_000  # from each image


class ValueRange(NamedTuple):
    """The values that become 0 and 255."""

    black: float
    white: float


def value_range(images: Sequence[np.ndarray]) -> ValueRange:
    """The range in which to show images whose type does not say what white is.

    It is the smallest usual scale that holds their values, so that 12 bits in a 16-bit file look as their
    top 8 do. Values that fill only a narrow band of it, as temperatures do, are stretched instead.
    """
    values = np.concatenate([sample_of(image) for image in images])
    values = values[np.isfinite(values)]
    if not len(values):
        return ValueRange(0, 1)
    darkest, brightest = np.percentile(values.astype(float), (_OUTLIERS, 100 - _OUTLIERS)).tolist()
    white = next((white for white in _WHITES if brightest <= white), brightest)
    fills_the_scale = darkest >= 0 and brightest - darkest >= _MIN_CONTRAST * white
    if fills_the_scale or darkest == brightest:
        return ValueRange(0, white)
    return ValueRange(darkest, brightest)


def sample_of(image: np.ndarray) -> np.ndarray:
    """Enough of an image's values for `value_range`, as a flat copy."""
    return image.ravel()[:: image.size // _MAX_SAMPLES + 1].copy()


def to_eight_bits(image: np.ndarray, shown: ValueRange) -> np.ndarray:
    """A uint8 copy of ``image``. Values outside the range are clipped, and NaN is black."""
    scaled = (image.astype(np.float32) - shown.black) * (255 / (shown.white - shown.black))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)
