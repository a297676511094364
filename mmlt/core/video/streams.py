"""Video that arrives over a network or a pipe, and so cannot be indexed first."""

import heapq
import logging
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from tempfile import TemporaryFile
from typing import IO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from mmlt.core.errors import MmltError
from mmlt.core.media import ASSUMED_FPS
from mmlt.core.video.decoding import GUESSED_ORDER, MAX_REORDERING, Demuxer, Display, Unreadable
from mmlt.core.video.live import Connection
from mmlt.core.video.source import Frame, Source, choose_frames, rate_or_assumed

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 10.0  # after which a connection counts as broken
_CLOCKLESS_FORMATS = ('mpjpeg', 'mjpeg', 'jpeg_pipe', 'h264', 'hevc')  # FFmpeg makes up their timestamps.
_QUICK_START = {'analyzeduration': '1000000'}  # microseconds of a stream that FFmpeg studies first
_PROTOCOL_OPTIONS = {
    'rtsp': {'rtsp_flags': 'prefer_tcp'},
    'http': {'reconnect': '1', 'reconnect_delay_max': '3'},  # resumes a file, if the server can
}
_PLAYLIST_FORMATS = ('hls', 'dash')
_CLOCK_JUMP = 10.0  # seconds by which a live stream's clock may outrun ours from one frame to the next


class StreamConnection(Connection):
    """A URL or a pipe that FFmpeg reads.

    Args:
        address: What to open.
        label: What messages call it.
        is_pipe: Whether its writer waits for us, and may make us wait for any time.

    Attributes:
        length: How many frames its header promises.
    """

    def __init__(self, address: str, label: str, is_pipe: bool = False) -> None:
        options = _QUICK_START | _PROTOCOL_OPTIONS.get(address[:4], {})
        self._copy: IO[bytes] | None = None
        self._open(address, label, options, is_pipe)
        if self._first is None and self.is_finite and not is_pipe:
            # An MP4 file may keep its table of contents at the end, and a server may be unable to go back.
            self.close()
            self._copy = _download(address, options)
            self._open(self._copy, label, {}, is_pipe)
        try:
            if self._first is None:
                raise Unreadable(self._demuxer.fault or 'no frame can be decoded')
            self._display = Display(self._first[0], self._demuxer.stream, label)
        except BaseException:
            self.close()
            raise
        self._converter = VideoReformatter()
        self.size, self.pixel_aspect = self._display.size, self._display.pixel_aspect

    def _open(self, address: str | IO[bytes], label: str, options: dict[str, str], is_pipe: bool) -> None:
        self._demuxer = Demuxer(address, label, options, None if is_pipe else SILENCE_SECONDS)
        self.is_finite = is_pipe or _has_an_end(self._demuxer)
        self.length = self._demuxer.stream.frames or None
        self._has_clock = self._demuxer.format not in _CLOCKLESS_FORMATS
        # Timestamps that jitter make FFmpeg guess a multiple of the true rate.
        rates = sorted(self._demuxer.stated_rates) if self._has_clock else self._demuxer.stated_rates
        self.stated_fps = next(iter(rates), None)
        # Threads that decode a frame each hold frames back.
        self._demuxer.decoder.thread_type = 'AUTO' if self.is_finite else 'SLICE'
        self._pictures = self._timed()
        self._first = next(self._pictures, None)

    @property
    def fault(self) -> str | None:
        """The error that broke the connection, if one did."""
        return self._demuxer.fault

    def shortfall(self, seconds: float) -> str | None:
        """As for `Demuxer`."""
        return self._demuxer.shortfall(seconds)

    def pictures(self) -> Iterator[tuple[av.VideoFrame, int, float]]:
        return chain([self._first] if self._first else [], self._pictures)

    def image(self, picture: av.VideoFrame) -> np.ndarray:
        return self._display.image(picture, self._converter)

    def close(self) -> None:
        self._pictures.close()
        self._demuxer.close()
        if self._copy:
            self._copy.close()

    def _timed(self) -> Generator[tuple[av.VideoFrame, int, float], None, None]:
        """Time the pictures by their timestamps, except where those are missing or jump."""
        has_clock = self._has_clock
        seconds, last_number, last_stamp, last_arrival = 0.0, 0, None, 0.0
        for picture, number, stamp in self._numbered():
            arrival = time.perf_counter()
            waited = arrival - last_arrival
            interval = (
                0.0 if stamp is None or last_stamp is None else (stamp - last_stamp) * self._demuxer.tick
            )
            if not has_clock and not self.is_finite:
                interval = waited
            elif not has_clock or interval <= 0 or (interval > waited + _CLOCK_JUMP and not self.is_finite):
                interval = (number - last_number) / (self.stated_fps or ASSUMED_FPS)
            seconds += interval if number else 0
            last_number, last_stamp, last_arrival = number, stamp, arrival
            yield picture, number, seconds

    def _numbered(self) -> Iterator[tuple[av.VideoFrame, int, int | None]]:
        """Each picture with its number and timestamp. A packet that gives no picture keeps its number."""
        stamps_are_guessed = self._demuxer.format in GUESSED_ORDER
        awaited: list[int] = []  # a heap of the timestamps of the packets in the decoder
        number = -1
        for packet in chain(self._demuxer.packets(), [None]):
            if packet is not None and packet.pts is not None and not packet.is_discard:
                heapq.heappush(awaited, packet.pts)
            for picture in self._demuxer.decode(packet) or ():
                stamp = awaited[0] if stamps_are_guessed and awaited else picture.pts
                passed = 0
                while awaited and stamp is not None and awaited[0] <= stamp:
                    heapq.heappop(awaited)
                    passed += 1
                number += max(passed, 1) if number >= 0 else 1
                yield picture, number, stamp
            if len(awaited) > MAX_REORDERING:  # Nothing decodes, or the clock was set back.
                number += len(awaited) if number >= 0 else 0
                awaited.clear()


def _download(url: str, options: dict[str, str]) -> IO[bytes]:
    """A nameless copy of a file on a server, which is gone once it is closed."""
    copy = TemporaryFile()  # noqa: SIM115
    try:
        with av.open(url, 'r', 'data', container_options=options, timeout=SILENCE_SECONDS) as download:
            for chunk in download.demux():
                copy.write(bytes(chunk))
        copy.seek(0)
    except (av.FFmpegError, OSError) as error:
        copy.close()
        raise Unreadable(error.strerror) from None
    return copy


def _has_an_end(demuxer: Demuxer) -> bool:
    container = demuxer.container
    if demuxer.format in _PLAYLIST_FORMATS:  # whose size is the playlist's
        return bool(container.duration)
    if (container.size or 0) > 0:
        return True
    is_fragmented = 'mp4' in demuxer.format and not demuxer.stream.frames
    return bool(container.duration) and not is_fragmented  # whose duration is that of the fragments so far


class Recording(Source):
    """A stream that has an end, such as a file on a web server. No frame is dropped.

    Args:
        connection: The open stream.
        name: As for `Source`.
        identity: As for `Source`.
        fps: Replaces its timestamps.
        frames: Which frames to give.
    """

    def __init__(
        self,
        connection: StreamConnection,
        name: str,
        identity: str,
        fps: float | None = None,
        frames: slice = slice(None),
    ) -> None:
        self.name, self.identity = name, identity
        self.size, self.pixel_aspect = connection.size, connection.pixel_aspect
        self.fps = rate_or_assumed(fps or connection.stated_fps, name)
        self.length = len(range(connection.length)[frames]) if connection.length else None
        self._connection, self._has_own_times = connection, fps is None
        self._chosen = range(sys.maxsize)[frames]

    def frames(self) -> Iterator[Frame]:
        """The chosen frames.

        Raises:
            MmltError: The connection broke before the end.
        """
        count, seconds = 0, 0.0
        with closing(self._connection) as connection:
            for picture, number, seconds in connection.pictures():
                count = number + 1
                if number in self._chosen:
                    image = connection.image(picture)
                    yield Frame(image, number, seconds if self._has_own_times else number / self.fps)
                if count >= self._chosen.stop:
                    return
            if connection.fault:
                raise MmltError(
                    f'{self.name} broke off after {count:,} frames ({connection.fault}). Try again.'
                )
            if fault := connection.shortfall(seconds + 2 / (connection.stated_fps or self.fps)):
                logger.warning(
                    f'{self.name} gave {count:,} frames, and may be cut short or damaged: {fault}.'
                )
        choose_frames(slice(self._chosen.start, None), count, self.name)

    def close(self) -> None:
        self._connection.close()
