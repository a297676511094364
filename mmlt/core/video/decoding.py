"""Opening a container with FFmpeg, and turning its pictures into upright BGR images."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from mmlt.core.limits import check_image_size
from mmlt.core.video.depth import ValueRange, to_eight_bits, value_range

MAX_REORDERING = 32  # packets by which a frame may be stored before its turn
GUESSED_ORDER = ('avi', 'asf')  # formats that store when a packet is decoded, and not when it is shown

# Up to version 18, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_LENIENT: dict[str, Any] = {'metadata_errors': 'replace'} if int(av.__version__.split('.')[0]) < 19 else {}


class Unreadable(Exception):
    """Why a video cannot be read. Unlike FFmpeg's errors it leaves out the address, a secret at times."""


class Demuxer:
    """The packets of the video track of a file or a stream. A context manager.

    Args:
        address: An absolute path or a URL.
        label: What messages call it.
        options: FFmpeg's options for the protocol and the format.
        timeout: The most seconds to wait for a packet.

    Attributes:
        fault: The error at which the packets ended, if they did.
    """

    def __init__(
        self, address: str, label: str, options: dict[str, str] | None = None, timeout: float | None = None
    ) -> None:
        try:
            self.container: InputContainer = av.open(
                address, 'r', container_options=options, timeout=timeout, **_LENIENT
            )
        except av.FFmpegError as error:
            raise Unreadable(error.strerror) from None
        self.fault: str | None = None
        try:
            self.stream = _video_track(self.container)
            check_image_size((self.stream.width, self.stream.height), label)
        except BaseException:
            self.close()
            raise

    def packets(self) -> Iterator[av.Packet]:
        """The packets from here on, in decoding order."""
        try:
            # Empty packets stand for frames that an AVI file's writer dropped, and for the end.
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError as error:
            self.fault = error.strerror

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        """The pictures that a packet completes, or None if it is damaged. Pass None for the last ones."""
        try:
            return self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            return None

    def close(self) -> None:
        self.container.close()

    def __enter__(self) -> 'Demuxer':
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _video_track(container: InputContainer) -> av.VideoStream:
    tracks = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not tracks:
        raise Unreadable('it has no video track')
    if tracks[0].codec_context is None:
        raise Unreadable('its codec is unknown')
    return tracks[0]


class Display:
    """How a video's pictures are shown, as its first one says: turned, mirrored, and in what range of values.

    Pixels that are not square stay so, because annotation tools count stored pixels too.

    Attributes:
        size: (width, height) of the upright images.
        pixel_aspect: Of the upright images.
    """

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, label: str) -> None:
        self._stored_size = first.width, first.height
        check_image_size(self._stored_size, label)
        # The display matrix sends the stored point (x, y) to (a x + c y, b x + d y).
        matrix: Any = first.side_data.get('DISPLAYMATRIX')
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._flip_x, self._flip_y = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        stated = stream.sample_aspect_ratio
        aspect = Fraction(stated.numerator, stated.denominator) if stated else Fraction(1)
        self.size = self._stored_size[::-1] if self._transposed else self._stored_size
        self.pixel_aspect = 1 / aspect if self._transposed else aspect
        self._range: ValueRange | None = None
        if first.format.name.startswith('gray16'):  # as thermal cameras store their 12 or 14 bits
            self._range = value_range([first.to_ndarray()])

    def image(self, picture: av.VideoFrame, converter: VideoReformatter) -> np.ndarray:
        """The upright BGR image (H, W, 3). A stream may change its resolution, and the images do not."""
        if self._range is None:
            image = converter.reformat(picture, *self._stored_size, 'bgr24').to_ndarray()
        else:
            values = converter.reformat(picture, *self._stored_size, 'gray16le').to_ndarray()
            image = cv2.cvtColor(to_eight_bits(values, self._range), cv2.COLOR_GRAY2BGR)
        if self._transposed:
            image = cv2.transpose(image)
        if self._flip_x:
            image = cv2.flip(image, 1)
        if self._flip_y:
            image = cv2.flip(image, 0)
        return image
