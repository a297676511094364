"""H.264 video that browsers play."""

import logging
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.memory import reuse_large_blocks
from mmlt.core.video.display import VideoPicture
from mmlt.core.video.images import Picture, read_image
from mmlt.core.video.planes import Coding, copy_tags, encodable_format, frame_from_bgr, recoded

logger = logging.getLogger(__name__)

_TICKS = 90_000  # a second; the usual frame rates divide it
_MAX_WAITING = 4  # frames that the encoder may lag behind
# The quickest preset, with a fixed quantiser, since choosing one for each frame takes a quarter of the time.
# Deblocking costs little, and makes the video smaller and smoother.
_ENCODER = {'preset': 'ultrafast', 'tune': 'zerolatency', 'qp': '28', 'x264-params': 'deblock=1'}
# Each frame reaches the disk as a fragment that needs nothing after it.
_MUXER = {'movflags': 'frag_every_frame+empty_moov+default_base_moof', 'flush_packets': '1'}


class VideoWriter:
    """Writes frames to an MP4 file, which plays even if the process is killed. Another thread encodes them.

    Example:
        >>> with open_source('street.mp4') as source, VideoWriter('copy.mp4', source.fps) as video:
        ...     for frame in source.frames():
        ...         video.write(frame.picture, frame.time)

    Args:
        path: The file, made at the first frame.
        fps: Frames a second, for frames that come without a time.
        pixel_aspect: How much wider than high a player should show each pixel.
    """

    def __init__(self, path: str | Path, fps: float, *, pixel_aspect: Fraction = Fraction(1)) -> None:
        self._path, self._fps, self._pixel_aspect = Path(path).resolve(), fps, pixel_aspect
        self._stream: av.VideoStream | None = None
        self._thread = ThreadPoolExecutor(1, 'mmlt-encoder')
        self._waiting: deque[Future[None]] = deque()
        self._origin = self._time = 0.0
        self._ticks = -1
        reuse_large_blocks()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def write(self, picture: Picture | av.VideoFrame, time: float | None = None) -> None:
        """Append a frame. The first sets the video's size, and its time is the video's start.

        Args:
            picture: A BGR image (H, W, 3), which the caller may change afterwards, or a source's picture.
                A PyAV frame is encoded as it is, and must be left alone from then on.
            time: When it is shown, in seconds. By default, 1 / fps after the frame before.
        """
        frame = picture if isinstance(picture, av.VideoFrame) else _as_frame(picture)
        self._time = self._time + 1 / self._fps if time is None else time
        if self._stream is None:
            self._stream = self._open(frame)
            self._origin = self._time
        ticks = max(round((self._time - self._origin) * _TICKS), self._ticks + 1)
        # Only the last frame's duration counts, since the others last until the next.
        duration = ticks - self._ticks if ticks else round(_TICKS / self._fps)
        self._ticks = ticks
        frame.pts, frame.time_base = ticks, Fraction(1, _TICKS)
        self._waiting.append(self._thread.submit(self._encode, self._stream, frame, duration))
        if len(self._waiting) > _MAX_WAITING:
            self._waiting.popleft().result()

    def close(self) -> None:
        """Encode the frames that are waiting, and finish the file."""
        if self._stream is not None:
            self._stream = None
            self._waiting.append(self._thread.submit(self._finish))
        self._thread.shutdown()
        while self._waiting:
            self._waiting.popleft().result()

    def _open(self, first: av.VideoFrame) -> av.VideoStream:
        width, height, self._coding = first.width, first.height, Coding.of(first)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(self._path), 'w', format='mp4', container_options=_MUXER)
        stream = self._container.add_stream('h264', Fraction(self._fps).limit_denominator(1001), _ENCODER)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, encodable_format((width, height))
        stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        copy_tags(first, encoder)
        encoder.sample_aspect_ratio = self._pixel_aspect
        encoder.thread_count = max((os.cpu_count() or 1) // 4, 1)  # The model needs the rest.
        if encoder.pix_fmt == 'yuv444p':
            logger.warning(
                f'{self._path.name}: H.264 keeps the odd size {width}x{height} only with 4:4:4 colour, '
                'which some browsers do not play.'
            )
        return stream

    def _encode(self, stream: av.VideoStream, frame: av.VideoFrame, duration: int) -> None:
        try:
            if Coding.of(frame) != self._coding:  # It changed along the video.
                frame = recoded(frame, stream.codec_context.pix_fmt, self._coding)
            for packet in stream.encode(frame):  # The encoder holds no frame back.
                packet.duration = duration
                self._container.mux(packet)
        except av.FFmpegError as error:
            raise self._failure(error) from None

    def _finish(self) -> None:
        try:
            self._container.close()
            if self._path.is_file():  # and not a pipe or a device
                _join_fragments(self._path)
        except av.FFmpegError as error:
            raise self._failure(error) from None

    def _failure(self, error: av.FFmpegError) -> MmltError:
        return MmltError(
            f'{self._path} cannot be written ({error.strerror}). Check the folder and its space.'
        )


def _as_frame(picture: Picture) -> av.VideoFrame:
    """A copy of a picture's pixels."""
    if isinstance(picture, VideoPicture):
        return picture.copy()
    return frame_from_bgr(read_image(picture) if isinstance(picture, Path) else np.asarray(picture))


def _join_fragments(path: Path) -> None:
    """Make a fragmented MP4 an ordinary one, whose header tells players its length and where to seek."""
    with (
        atomic_path(path) as scratch,
        av.open(str(path)) as fragments,
        av.open(str(scratch), 'w', format='mp4', container_options={'movflags': 'faststart'}) as joined,
    ):
        track = joined.add_stream_from_template(fragments.streams.video[0])
        for packet in fragments.demux():
            if packet.size:
                packet.stream = track
                joined.mux(packet)
