"""Where frames come from: image files, video files, network streams and cameras."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.core.media import ASSUMED_FPS, IMAGE_SUFFIXES, list_files, natural_order
from mmlt.core.sequence import VideoSequence
from mmlt.core.video.images import Picture, decoded, read_image

logger = logging.getLogger(__name__)

_MAX_FPS = 1000  # containers that have no frame rate report their clock's
_STREAM_TIMEOUT = 10.0  # seconds of silence after which a stream has ended
_COMPLETE = 0.9  # of a file's duration, which may be that of a longer sound track
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Frame(NamedTuple):
    """One frame of a source.

    Attributes:
        picture: Its pixels, or an image file that is left for the caller to decode.
        number: Its place in the whole video, from 0.
        time: Seconds since the video's first frame.
    """

    picture: Picture
    number: int
    time: float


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
    def _pictures_in_order(self) -> Iterator[Picture]:
        """The frames, with image files left for the caller to decode."""

    def frames(self) -> Iterator[Frame]:
        """The frames, in order."""
        pictures = enumerate(self._pictures_in_order())
        return (Frame(picture, number, number / self.fps) for number, picture in pictures)

    def close(self) -> None:  # noqa: B027
        """Release the file, connection or camera."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return (decoded(frame.picture, self.size) for frame in self.frames())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _rate(self, stated: float | None) -> float:
        if stated and 0 < stated < _MAX_FPS:
            return float(stated)
        logger.warning(f'{self.name} states no frame rate; assuming {ASSUMED_FPS:g} frames a second.')
        return ASSUMED_FPS


class ImageFiles(Source):
    """One or more image files of one size."""

    def __init__(self, name: str, paths: list[Path], fps: float | None = None) -> None:
        self.name, self._paths, self.length = name, paths, len(paths)
        height, width, _ = read_image(paths[0]).shape
        self.size, self.fps = (width, height), self._rate(fps)

    def _pictures_in_order(self) -> Iterator[Path]:
        return iter(self._paths)


class VideoSource(Source):
    """A video file or a stream URL, turned upright. If it breaks off, it ends there with a warning."""

    def __init__(self, location: Path | str, fps: float | None = None) -> None:
        if isinstance(location, Path):
            self.name, self._label, address = location.stem, str(location), str(location.absolute())
        else:
            self.name, self._label = _describe(location)
            address, self.live = location, True
        try:
            self._container = av.open(
                address,
                container_options={'rtsp_flags': 'prefer_tcp'},
                timeout=_STREAM_TIMEOUT if self.live else None,
                metadata_errors='replace',
            )
        except av.FFmpegError as error:  # its own text holds the address, credentials included
            raise self._unreadable(error.strerror) from None
        self._fault: str | None = None
        self._pictures = self._decode()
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
        self.length = stream.frames or None
        stream.thread_type = 'SLICE' if self.live else 'AUTO'  # frame threads hold frames back
        if (first := next(self._pictures, None)) is None:
            raise self._unreadable('no frame can be decoded')
        self._first = first
        self._turns = round(self._first.rotation / 90) % 4
        width, height = self._first.width, self._first.height
        self.size = (height, width) if self._turns % 2 else (width, height)
        check_image_size(self.size, self._label)
        self.fps = self._rate(fps or float(stream.average_rate or stream.guessed_rate or 0))

    def _pictures_in_order(self) -> Iterator[np.ndarray]:
        converter, first = VideoReformatter(), self._first
        with self:
            for picture in chain([first], self._pictures):
                # A stream may change its resolution; boxes stay in that of its first frame.
                image = converter.reformat(picture, first.width, first.height, 'bgr24').to_ndarray()
                yield cv2.rotate(image, _ROTATIONS[self._turns]) if self._turns else image

    def _decode(self) -> Generator[av.VideoFrame, None, None]:
        """Every picture that can be decoded, and then a warning if some seem to be missing."""
        stream, count, seconds = self._container.streams.video[0], 0, 0.0
        for packet in self._packets(stream):
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError as error:
                pictures, self._fault = [], self._fault or error.strerror
            for picture in pictures:
                count, seconds = count + 1, picture.time or seconds
                yield picture
        promised = (self._container.duration or 0) / av.time_base
        if self.length not in (None, count):
            self._fault = f'its header says {self.length}'
        elif self.length is None and count and seconds + 2 / self.fps < _COMPLETE * promised:
            self._fault = f'its header says {promised:.1f} s'
        if self._fault and count:
            logger.warning(
                f'{self._label} gave {count} frames, and may be cut short or damaged: {self._fault}.'
            )

    def _packets(self, stream: av.VideoStream) -> Iterator[av.Packet | None]:
        try:
            yield from self._container.demux(stream)
        except av.FFmpegError as error:
            self._fault = error.strerror
            yield None  # asks the decoder for the pictures that it still holds

    def close(self) -> None:
        self._pictures.close()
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

    def _pictures_in_order(self) -> Iterator[np.ndarray]:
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


def open_source(source: str | int | Path | VideoSequence, fps: float | None = None) -> Source:
    """Open a video file, a folder of images, a camera index, a stream URL or a sequence's frames in use.

    Args:
        source: what to open. Text that names an existing file or folder is never taken for a camera.
        fps: replaces the frame rate that the source states.
    """
    if fps is not None and not 0 < fps < _MAX_FPS:
        raise MmltError(f'A frame rate lies between 0 and {_MAX_FPS}; {fps} does not.')
    if isinstance(source, VideoSequence):
        if not (paths := [source.image_path(frame) for frame in source.frames]):
            raise MmltError(f'{source.path} has no frames in this split.')
        return ImageFiles(source.name, paths, fps or source.fps)
    if is_live(source):
        return Camera(int(str(source)), fps) if str(source).isdecimal() else VideoSource(str(source), fps)
    path = Path(str(source))
    if path.is_dir():
        if not (names := sorted(list_files(path, IMAGE_SUFFIXES), key=natural_order)):
            raise MmltError(f'{path} holds no images ({", ".join(IMAGE_SUFFIXES)}).')
        return ImageFiles(path.resolve().name, [path / name for name in names], fps)
    if not path.exists():
        raise MmltError(f'{path} does not exist. Give a video, a folder, a camera index or a stream URL.')
    return VideoSource(path, fps)


def _describe(url: str) -> tuple[str, str]:
    """A file name and a label for a URL. Both keep only its host, as any other part may hold a secret."""
    scheme, _, rest = url.partition('://')
    authority = re.split('[/?#]', rest)[0]
    # With an @ further on, there is no telling where a badly escaped password ends.
    host = 'stream' if '@' in rest[len(authority) :] else authority.rpartition('@')[2]
    return re.sub(r'[^\w.-]+', '-', f'{scheme}-{host}').strip('-'), f'{scheme}://{host}'
