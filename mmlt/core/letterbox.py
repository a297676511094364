"""The one mapping between a source frame and the network's input, for training and inference alike."""

import math

import cv2
import numpy as np

#: The grey around a scaled frame, as a BGR colour.
FILL = (128, 128, 128)

#: Input sides are multiples of this, the coarsest stride of the backbones.
STRIDE = 32


def padded(size: tuple[int, int]) -> tuple[int, int]:
    """``size`` with each side rounded up to a multiple of `STRIDE`."""
    width, height = size
    return width + -width % STRIDE, height + -height % STRIDE


class Letterbox:
    """Fits frames of one size into the network's input without distorting them.

    Args:
        source_size: (width, height) of the frames.
        input_size: (width, height) to fit them in, centred on grey. None keeps their resolution and pads
            the right and the bottom with black.

    Attributes:
        input_size: (width, height) of the result, padded up to multiples of `STRIDE`.
        scaled_size: (width, height) of the frame inside it.
        offset: (left, top) of the frame inside it.
        fill: the colour of the rest.
        oversampling: how many bilinear samples, along each axis, are averaged into an input pixel.
    """

    def __init__(self, source_size: tuple[int, int], input_size: tuple[int, int] | None) -> None:
        width, height = self.source_size = int(source_size[0]), int(source_size[1])
        scale = min(input_size[0] / width, input_size[1] / height) if input_size else 1.0
        self.input_size = padded(input_size or self.source_size)
        self.scaled_size = max(round(width * scale), 1), max(round(height * scale), 1)
        left, top = ((self.input_size[axis] - self.scaled_size[axis]) // 2 for axis in (0, 1))
        self.offset = (left, top) if input_size else (0, 0)
        self.fill = FILL if input_size else (0, 0, 0)
        self.oversampling = 1 << max(round(-math.log2(scale)), 0)

    @property
    def matrix(self) -> np.ndarray:
        """(2, 3): maps box corners from source pixels to input pixels."""
        scale = np.divide(self.scaled_size, self.source_size)
        return np.column_stack([np.diag(scale), self.offset])

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and the columns of the input that show the frame."""
        (left, top), (width, height) = self.offset, self.scaled_size
        return slice(top, top + height), slice(left, left + width)

    def apply(self, image: np.ndarray) -> np.ndarray:
        """The network's input, (H, W, 3), for a frame.

        Shrinking averages over areas. OpenCV's area filter is quick only when it halves, so the frame is
        resampled to the nearest power-of-two multiple of its final size and halved from there. On real
        footage that is within 0.4 grey levels of the filter on average.
        """
        width, height = self.scaled_size
        for level in reversed(range(self.oversampling.bit_length())):
            size = width << level, height << level
            if image.shape[1::-1] != size:
                image = cv2.resize(image, size)  # at exactly half the size, bilinear is the area filter
        left, top = self.offset
        right, bottom = self.input_size[0] - width - left, self.input_size[1] - height - top
        return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=self.fill)

    def to_source(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (N, 4) in input pixels, as float64 source pixels. They are not clipped."""
        scale = np.divide(self.source_size * 2, self.scaled_size * 2)
        return (boxes - np.array(self.offset * 2, np.float64)) * scale
