"""Where frames come from: image files, video files, network streams and cameras."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.core.video.images import Frame, decoded, image_size, list_images

logger = logging.getLogger(__name__)

#: Assumed where a source states no frame rate.
DEFAULT_FPS = 30.0

_MAX_FPS = 1000  # containers that have no frame rate report their clock's
_STREAM_TIMEOUT = 10.0  # seconds of silence after which a stream has ended
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Source(ABC):
    """A video, read once by iterating over it for BGR frames (H, W, 3). A context manager.

    Attributes:
        name: a name fit for files and logs.
        size: (width, height) of the upright frames.
        fps: frames a second.
        length: how many frames to expect, if that is known.
        live: whether frames arrive as they are filmed.
    """

    name: str
    size: tuple[int, int]
    fps: float
    length: int | None = None
    live: bool = False

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """The frames, with image files left for the caller to decode."""

    def close(self) -> None:  # noqa: B027
        """Release the file, connection or camera."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return (decoded(frame, self.size) for frame in self.frames())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _rate(self, stated: float | None) -> float:
        if stated and 0 < stated < _MAX_FPS:
            return float(stated)
        logger.warning(f'{self.name} states no frame rate; assuming {DEFAULT_FPS:g} frames a second.')
        return DEFAULT_FPS


class ImageFiles(Source):
    """One or more image files of one size."""

    def __init__(self, name: str, paths: Sequence[Path], fps: float | None = None) -> None:
        self.name, self._paths, self.length = name, paths, len(paths)
        self.size, self.fps = image_size(paths[0]), self._rate(fps)

    def frames(self) -> Iterator[Path]:
        return iter(self._paths)


class Video(Source):
    """A video file or a stream URL, turned upright. If it breaks off, it ends there with a warning."""

    def __init__(self, location: Path | str, fps: float | None = None) -> None:
        if isinstance(location, Path):
            self.name, self._label, address = location.stem, str(location), str(location.absolute())
        else:
            self.name, self._label = _describe(location)
            address, self.live = location, True
        try:
            self._container = av.open(address, timeout=_STREAM_TIMEOUT if self.live else None)
        except av.FFmpegError as error:  # its own text holds the address, credentials included
            raise self._unreadable(error.strerror) from None
        try:
            self._begin(fps)
        except BaseException:
            self.close()
            raise

    def _begin(self, fps: float | None) -> None:
        if not self._container.streams.video:
            raise self._unreadable('it has no video track')
        stream = self._container.streams.video[0]
        if stream.codec_context is None:
            raise self._unreadable('its codec is unknown')
        check_image_size((stream.width, stream.height), self._label)
        stream.thread_type = 'SLICE' if self.live else 'AUTO'  # frame threads hold frames back
        self._decoder = self._container.decode(stream)
        try:
            self._first = next(self._decoder)
        except (av.FFmpegError, StopIteration):
            raise self._unreadable('no frame can be decoded') from None
        self._turns = round(self._first.rotation / 90) % 4
        width, height = self._first.width, self._first.height
        self.size = (height, width) if self._turns % 2 else (width, height)
        check_image_size(self.size, self._label)
        self.fps = self._rate(fps or float(stream.average_rate or stream.guessed_rate or 0))
        self.length = stream.frames or None

    def frames(self) -> Iterator[np.ndarray]:
        converter, count = av.video.reformatter.VideoReformatter(), 0
        try:
            for frame in chain([self._first], self._decoder):
                # A stream may change its resolution; boxes stay in that of its first frame.
                image = converter.reformat(frame, self._first.width, self._first.height, 'bgr24').to_ndarray()
                yield cv2.rotate(image, _ROTATIONS[self._turns]) if self._turns else image
                count += 1
        except av.FFmpegError as error:
            logger.warning(f'{self._label} breaks off after {count} frames: {error.strerror}.')
        else:
            if self.length not in (None, count):
                logger.warning(f'{self._label} holds {count} frames, but its header says {self.length}.')
        finally:
            self.close()

    def close(self) -> None:
        self._container.close()

    def _unreadable(self, reason: str | None) -> MmltError:
        remedy = 'Check the address.' if self.live else 'Give a complete video file, or a folder of images.'
        return MmltError(f'{self._label}: cannot be read as video ({reason}). {remedy}')


class Camera(Source):
    """A camera on this computer, by its index."""

    live = True

    def __init__(self, index: int, fps: float | None = None) -> None:
        self.name, self._capture = f'camera{index}', cv2.VideoCapture(index)
        found, self._first = self._capture.read()
        if not found:
            self.close()
            raise MmltError(f'Camera {index} gives no picture. Check that it is connected and not in use.')
        self.size = self._first.shape[1], self._first.shape[0]
        self.fps = self._rate(fps or self._capture.get(cv2.CAP_PROP_FPS))

    def frames(self) -> Iterator[np.ndarray]:
        found, image = True, self._first
        while found:
            yield image
            found, image = self._capture.read()
        logger.warning(f'{self.name} stopped giving pictures.')

    def close(self) -> None:
        self._capture.release()


def is_live(source: str | int | Path) -> bool:
    """Whether ``source`` is a camera index or a URL, rather than a path."""
    if isinstance(source, str):
        return '://' in source or (bool(re.fullmatch('[0-9]{1,3}', source)) and not Path(source).exists())
    return isinstance(source, int)


def open_source(source: str | int | Path, fps: float | None = None) -> Source:
    """Open a video file, a folder of images, a camera index or a stream URL.

    Args:
        source: what to open. Text that names an existing file or folder is never taken for a camera.
        fps: replaces the frame rate that the source states.
    """
    if is_live(source):
        return Camera(int(str(source)), fps) if str(source).isdecimal() else Video(str(source), fps)
    path = Path(str(source))
    if path.is_dir():
        return ImageFiles(path.resolve().name, list_images(path), fps)
    if not path.exists():
        raise MmltError(f'{path} does not exist. Give a video, a folder, a camera index or a stream URL.')
    return Video(path, fps)


def _describe(url: str) -> tuple[str, str]:
    """A file name and a label for a URL. Both keep only its host, as any other part may hold a secret."""
    scheme, _, rest = url.partition('://')
    host = re.split(r'[/?#]', rest.rpartition('@')[2])[0]
    return re.sub(r'[^\w.-]+', '-', f'{scheme}-{host}').strip('-'), f'{scheme}://{host}'
