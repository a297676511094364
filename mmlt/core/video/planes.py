"""Pictures as video stores them: a plane of luma, and two of chroma at half the width and height."""

from functools import cache
from typing import Any, NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

#: FFmpeg's number for the matrix that it assumes where a video states none.
BT601 = 6
_UNSPECIFIED = 2
# The shares of red and of blue in luma, by FFmpeg's number for the matrix: BT.709, BT.601 twice, and BT.2020.
_LUMA_SHARES = {1: (0.2126, 0.0722), 5: (0.299, 0.114), BT601: (0.299, 0.114), 9: (0.2627, 0.0593)}


class Coding(NamedTuple):
    """What the values of a picture's planes mean.

    Attributes:
        matrix: FFmpeg's number for the matrix between luma and chroma, and red, green and blue.
        colour_range: ``JPEG`` if the values span 0 to 255, and ``MPEG`` if luma spans only 16 to 235.
    """

    matrix: int = BT601
    colour_range: ColorRange = ColorRange.MPEG

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        """As FFmpeg reads a frame's tags."""
        is_full = frame.color_range == ColorRange.JPEG or frame.format.name.startswith('yuvj')
        matrix = BT601 if frame.colorspace == _UNSPECIFIED else frame.colorspace
        return cls(matrix, ColorRange.JPEG if is_full else ColorRange.MPEG)


@cache
def bgr_to_yuv(coding: Coding) -> np.ndarray:
    """The (3, 4) affine map from 8-bit blue, green and red to luma and chroma."""
    red, blue = _LUMA_SHARES[coding.matrix]
    luma = np.array([blue, 1 - red - blue, red])
    blueness = ((1, 0, 0) - luma) / (2 * (1 - blue))
    redness = ((0, 0, 1) - luma) / (2 * (1 - red))
    is_full = coding.colour_range == ColorRange.JPEG
    black, luma_span, chroma_span = (0, 255, 255) if is_full else (16, 219, 224)
    linear = np.array([luma * luma_span, blueness * chroma_span, redness * chroma_span]) / 255
    return np.column_stack([linear, (black, 128, 128)])


@cache
def yuv_to_bgr(coding: Coding) -> np.ndarray:
    """The inverse of `bgr_to_yuv`."""
    return np.linalg.inv(np.vstack([bgr_to_yuv(coding), (0, 0, 0, 1)]))[:3]


def is_usual_yuv(frame: av.VideoFrame) -> bool:
    """Whether a frame has luma and chroma, of any depth and resolution, and `bgr_to_yuv` knows its matrix."""
    return frame.format.name.startswith('yuv') and Coding.of(frame).matrix in _LUMA_SHARES


def encodable_format(size: tuple[int, int]) -> str:
    """The pixel format in which H.264 keeps this (width, height). 4:2:0 needs even sides."""
    width, height = size
    return 'yuv444p' if width % 2 or height % 2 else 'yuv420p'


def recoded(frame: av.VideoFrame, pixel_format: str | None, coding: Coding) -> av.VideoFrame:
    """A frame's colours in another format and coding."""
    return frame.reformat(
        format=pixel_format, dst_colorspace=coding.matrix, dst_color_range=coding.colour_range
    )


def frame_from_bgr(image: np.ndarray) -> av.VideoFrame:
    """A copy of an image (H, W, 3), in its `encodable_format` and the default `Coding`."""
    pixel_format = encodable_format((image.shape[1], image.shape[0]))
    if pixel_format == 'yuv420p':
        planes: np.ndarray = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)  # quicker than FFmpeg's
        frame = av.VideoFrame.from_numpy_buffer(planes, format=pixel_format)
    else:
        frame = recoded(av.VideoFrame.from_ndarray(image, format='bgr24'), pixel_format, Coding())
    frame.colorspace, frame.color_range = Coding()  # Without these tags, players guess by the size.
    return frame


def copy_tags(source: av.VideoFrame, target: av.VideoFrame | av.VideoCodecContext) -> None:
    """Make players show ``target`` in the colours of ``source``, be they HDR or left to a guess."""
    target.colorspace, target.color_range = source.colorspace, Coding.of(source).colour_range
    target.color_primaries, target.color_trc = source.color_primaries, source.color_trc


def planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of the 8-bit planes of a frame, without the padding at the ends of their rows."""
    planes: Any = frame.planes  # They are buffers, which their stubs do not say.
    return [
        np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)[:, : plane.width]
        for plane in planes
    ]
