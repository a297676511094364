"""From a decoder's pictures to upright images, of which only those that someone needs are made."""

import threading
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.core.video.depth import ValueRange, to_eight_bits, value_range
from mmlt.core.video.planes import (
    Coding,
    copy_tags,
    encodable_format,
    frame_from_bgr,
    is_usual_yuv,
    planes_of,
)


class _Converter(threading.local):
    """FFmpeg's converter is slow to set up and cannot be shared, so each thread keeps its own."""

    def __init__(self) -> None:
        self.reformat = VideoReformatter().reformat


_converter = _Converter()


class Display:
    """How a video's pictures are shown, as its first one says: turned, mirrored, and in what range of values.

    Pixels that are not square stay so, because annotation tools count stored pixels too.

    Attributes:
        stored_size: (width, height) of the first picture, before it is turned.
        size: (width, height) of the upright images.
        pixel_aspect: Of the upright images.
    """

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, label: str) -> None:
        self._label = label
        self.stored_size = first.width, first.height
        check_image_size(self.stored_size, label)
        # The display matrix sends the stored point (x, y) to (a x + c y, b x + d y).
        matrix: Any = first.side_data.get('DISPLAYMATRIX')
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._flip_x, self._flip_y = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        stated = stream.sample_aspect_ratio
        aspect = Fraction(stated.numerator, stated.denominator) if stated else Fraction(1)
        self.size = self.stored_size[::-1] if self._transposed else self.stored_size
        self.pixel_aspect = 1 / aspect if self._transposed else aspect
        self._range: ValueRange | None = None
        if first.format.name.startswith('gray16'):  # as thermal cameras store their 12 or 14 bits
            self._range = value_range([first.to_ndarray()])

    def image(self, frame: av.VideoFrame) -> np.ndarray:
        """The upright BGR image (H, W, 3). A stream may change its resolution, and the images do not."""
        if self._range is None:
            return self.upright(self.converted(frame, 'bgr24').to_ndarray())
        grey = to_eight_bits(self.converted(frame, 'gray16le').to_ndarray(), self._range)
        return self.upright(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))

    def upright(self, image: np.ndarray) -> np.ndarray:
        """An image or a plane, turned and mirrored."""
        if self._transposed:
            image = cv2.transpose(image)
        if self._flip_x:
            image = cv2.flip(image, 1)
        if self._flip_y:
            image = cv2.flip(image, 0)
        return image

    def converted(self, frame: av.VideoFrame, pixel_format: str, **options: Any) -> av.VideoFrame:
        """A frame in another format, at the stored size. ``options`` are those of PyAV's ``reformat``."""
        try:
            return _converter.reformat(frame, *self.stored_size, pixel_format, **options)
        except av.FFmpegError as error:
            raise MmltError(
                f'{self._label}: FFmpeg cannot convert its colours ({error.strerror}), as happens with YCgCo '
                'and ICtCp. Export the video in BT.709.'
            ) from None


class VideoPicture:
    """A video's frame as its decoder left it. ``np.asarray`` gives its upright BGR image (H, W, 3).

    That image is made at its first use. A network's input and a drawn video come from the planes instead.

    Attributes:
        coding: What the values of the planes mean.
        has_planes: Whether `planes` can be used, as for nearly all video.
    """

    def __init__(self, frame: av.VideoFrame, display: Display) -> None:
        self._frame, self._display = frame, display
        self._image: np.ndarray | None = None
        self.coding = Coding.of(frame)
        self.has_planes = (
            is_usual_yuv(frame)
            and frame.format.name in ('yuv420p', 'yuvj420p')
            and encodable_format(display.size) == 'yuv420p'
            and (frame.width, frame.height) == display.stored_size
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._image is None:
            self._image = self._display.image(self._frame)
        return np.array(self._image, dtype, copy=copy)

    def planes(self) -> list[np.ndarray]:
        """Upright luma (H, W) and chroma (H / 2, W / 2). Do not change them: later frames refer to them."""
        return [self._display.upright(plane) for plane in planes_of(self._frame)]

    def copy(self) -> av.VideoFrame:
        """A new upright frame in its `encodable_format`, which players show in the same colours."""
        source = self._frame
        if not is_usual_yuv(source):  # Red, green and blue still mean what they did, as in HDR.
            copy = frame_from_bgr(np.asarray(self))
            copy.color_primaries, copy.color_trc = source.color_primaries, source.color_trc
            return copy
        pixel_format = encodable_format(self._display.size)
        if not self.has_planes:
            source = self._display.converted(source, pixel_format, dst_color_range=self.coding.colour_range)
        copy = av.VideoFrame(*self._display.size, pixel_format)
        copy_tags(self._frame, copy)
        for target, plane in zip(planes_of(copy), planes_of(source), strict=True):
            target[:] = self._display.upright(plane)
        return copy
