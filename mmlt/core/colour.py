"""An appearance descriptor that needs no training: colour histograms of a box's horizontal stripes."""

import numpy as np

from mmlt.core.jit import compiled

_STRIPES = 4
_ROWS, _COLUMNS = 32, 12  # the grid of pixels that is sampled in each box
_LIGHTS, _HUES = 5, 3  # bins of lightness, and of each of the two opponent colours
_HUE_STEP = 14.0  # grey levels between the centres of two colour bins

DIMENSIONS = _STRIPES * _LIGHTS * _HUES * _HUES
"""The length of a descriptor."""

# The sides of a box show mostly background, so its middle columns count more.
_COLUMN_WEIGHTS = np.exp(-0.5 * (((np.arange(_COLUMNS) + 0.5) / _COLUMNS - 0.5) / 0.22) ** 2)


def colour_embeddings(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Describe what each box looks like, so that a dot product tells how alike two boxes are.

    The descriptor is the square root of a histogram, which makes that product the Bhattacharyya coefficient.
    The part of a box that is off the image is left out. A box that is wholly off it gets a flat histogram.

    Args:
        image: (H, W, 3) uint8 BGR.
        boxes: (N, 4) xyxy pixels.

    Returns:
        (N, `DIMENSIONS`) float32 unit vectors.

    Example:
        >>> image = np.zeros((100, 200, 3), np.uint8)
        >>> image[:, 100:] = (0, 0, 255)
        >>> black, red = colour_embeddings(image, np.array([[0, 0, 50, 100], [120, 0, 170, 100]]))
        >>> float(black @ red)
        0.0
    """
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise ValueError(f'Expected an (H, W, 3) uint8 image, not {image.dtype} of shape {image.shape}.')
    boxes = np.ascontiguousarray(boxes, np.float64).reshape(-1, 4)
    counts = np.zeros((len(boxes), _STRIPES, _LIGHTS, _HUES, _HUES), np.float32)
    _count_colours(np.ascontiguousarray(image), boxes, counts)
    histograms = counts.reshape(len(boxes), DIMENSIONS)
    histograms[~histograms.any(axis=1)] = 1
    return np.sqrt(histograms / histograms.sum(axis=1, keepdims=True))


@compiled(nogil=True)
def _count_colours(image: np.ndarray, boxes: np.ndarray, counts: np.ndarray) -> None:
    """Share each sampled pixel among its eight nearest bins, so that counts change smoothly with light."""
    height, width, _ = image.shape
    for n in range(len(boxes)):
        left, top, right, bottom = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        for row in range(_ROWS):
            y = top + (bottom - top) * (row + 0.5) / _ROWS
            stripe = counts[n, row * _STRIPES // _ROWS]
            for column in range(_COLUMNS):
                x = left + (right - left) * (column + 0.5) / _COLUMNS
                if not (0 <= x < width and 0 <= y < height):
                    continue
                pixel = image[int(y), int(x)]
                blue, green, red = float(pixel[0]), float(pixel[1]), float(pixel[2])
                light, lighter = _bin(np.sqrt((blue + green + red) / 765) * (_LIGHTS - 1), _LIGHTS)
                warm, redder = _bin((red - green) / _HUE_STEP + (_HUES - 1) / 2, _HUES)
                cold, bluer = _bin((blue - (red + green) / 2) / _HUE_STEP + (_HUES - 1) / 2, _HUES)
                for i in range(2):
                    for j in range(2):
                        share = _COLUMN_WEIGHTS[column] * abs(1 - i - lighter) * abs(1 - j - redder)
                        stripe[light + i, warm + j, cold] += share * (1 - bluer)
                        stripe[light + i, warm + j, cold + 1] += share * bluer


@compiled(nogil=True)
def _bin(position: float, bins: int) -> tuple[int, float]:
    """The lower of the two bins around a position, and the share that goes to the upper one."""
    position = min(max(position, 0.0), bins - 1.0)
    lower = min(int(position), bins - 2)
    return lower, position - lower
