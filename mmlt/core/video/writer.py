"""H.264 video that browsers play."""

import logging
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

logger = logging.getLogger(__name__)

_BT601 = 6  # FFmpeg's number for the matrix it converts with; players assume another for untagged HD


class VideoWriter:
    """Writes frames to an MP4 file, which is playable however the ``with`` block ends.

    Args:
        path: the file, made at the first frame.
        fps: frames a second.
        comment: stored in the file, for `comment_of`.
    """

    def __init__(self, path: str | Path, fps: float, comment: str = '') -> None:
        self._path, self._comment = Path(path).absolute(), comment
        self._rate = Fraction(fps).limit_denominator(1001)
        self._stream: av.VideoStream | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._stream is not None:
            with self._container:
                self._container.mux(self._stream.encode(None))
            self._stream = None

    def write(self, image: np.ndarray) -> None:
        """Append a BGR frame (H, W, 3). The first sets the video's size."""
        if self._stream is None:
            self._stream = self._open(image.shape[1], image.shape[0])
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format='bgr24')
        self._container.mux(self._stream.encode(frame))

    def _open(self, width: int, height: int) -> av.VideoStream:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(self._path), 'w', format='mp4', options={'movflags': '+faststart'})
        self._container.metadata['comment'] = self._comment
        stream = self._container.add_stream('h264', self._rate, options={'preset': 'veryfast', 'crf': '21'})
        stream.width, stream.height, stream.pix_fmt = width, height, 'yuv420p'
        stream.codec_context.colorspace = _BT601
        if width % 2 or height % 2:
            stream.pix_fmt = 'yuv444p'
            logger.warning(
                f'{self._path.name}: H.264 keeps the odd size {width}x{height} only with 4:4:4 colour, '
                'which some browsers do not play.'
            )
        return stream


def comment_of(path: Path) -> str | None:
    """The comment stored in a video file, if it is one and has one."""
    try:
        with av.open(str(path.absolute()), metadata_errors='replace') as container:
            return container.metadata.get('comment')
    except av.FFmpegError:
        return None
