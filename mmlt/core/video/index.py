"""Which frames a video file has, and when they are shown, from its packets alone."""

from array import array
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.limits import MAX_FRAMES, check_limit
from mmlt.core.video.decoding import GUESSED_ORDER, MAX_REORDERING, Demuxer, Display, Unreadable
from mmlt.core.video.source import MAX_FPS, rate_or_assumed

NOT_SHOWN = -1
_COMPLETE = 0.9  # of a file's duration, which may be that of a longer sound track
_RATE_TOLERANCE = 0.02

PacketKey = tuple[int | None, int | None, int]


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """The frames of a video file. Its length is their number.

    Attributes:
        path: The file, resolved.
        times: (N,) ascending seconds since the first frame.
        fps: The rate that the file states if its timestamps bear that out, and else theirs.
        display: How to turn its pictures into images.
        numbers: For each packet, in the order of the file, the number of its frame or `NOT_SHOWN`.
        keyframes: The place in that order of each packet at which decoding can start, by its `packet_key`.
        knows_order: False if only the decoder can tell which packet holds which frame.
        fault: Why frames seem to be missing, if they do.
    """

    path: Path
    times: np.ndarray
    fps: float
    display: Display
    numbers: np.ndarray
    keyframes: dict[PacketKey, int]
    knows_order: bool
    fault: str | None

    def __len__(self) -> int:
        return len(self.times)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) of the upright frames."""
        return self.display.size

    @property
    def pixel_aspect(self) -> Fraction:
        """How much wider than high a player shows each pixel."""
        return self.display.pixel_aspect


def index_video(path: Path) -> VideoIndex:
    """Read a file's packets, and decode only its first picture. The last few indexes are remembered.

    Example:
        >>> index = index_video(Path('street.mp4'))
        >>> len(index), index.size, index.times[-1]
        (600, (1920, 1080), 19.966)
    """
    try:
        status = path.stat()
        return _index(path, path.resolve(), status.st_size, status.st_mtime_ns)
    except (Unreadable, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise MmltError(
            f'{path}: cannot be read as video ({reason}). Give a complete video file, or a folder of images.'
        ) from None


def packet_key(packet: av.Packet) -> PacketKey:
    """What a packet is recognised by after a seek."""
    return packet.pos, packet.pts, packet.size


@lru_cache(maxsize=8)
def _index(path: Path, resolved: Path, size: int, modified: int) -> VideoIndex:
    with Demuxer(str(resolved), str(path)) as demuxer:
        packets = _Packets(demuxer, str(path))
        stream = demuxer.stream
        clock = np.array(packets.pts)
        # AVI files and raw streams do not say when a frame is shown, which matters if frames are reordered.
        is_guessed = demuxer.container.format.name in GUESSED_ORDER or np.isnan(clock).any()
        knows_order = not (is_guessed and stream.codec_context.has_b_frames)
        if is_guessed:
            clock = np.array(packets.dts)
        stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        if np.isnan(clock).any():
            clock = np.arange(len(clock)) / rate_or_assumed(next(iter(stated), None), path.stem)
        else:
            clock = _without_restarts(clock * float(stream.time_base or 0))

        # A file that was cut from a longer one may begin with packets that refer to the part cut off.
        start = min(packets.first_shown, *packets.keyframes.values(), len(clock) - 1, key=clock.__getitem__)
        shown = np.flatnonzero((clock >= clock[start]) & ~np.array(packets.discarded, bool))
        shown = shown[np.argsort(clock[shown], kind='stable')]
        numbers = np.full(len(clock), NOT_SHOWN)
        numbers[shown] = np.arange(len(shown))
        times = clock[shown] - clock[shown[0]]
        fps = rate_or_assumed(_frame_rate(times, stated), path.stem)
        if not (np.diff(times) > 0).all():
            times = _spread(times, fps)
        fault = demuxer.fault or _shortfall(demuxer, clock.max() - clock.min() + 2 / fps)
    return VideoIndex(resolved, times, fps, packets.display, numbers, packets.keyframes, knows_order, fault)


class _Packets:
    """What is kept of each packet of a file, and of its first picture."""

    def __init__(self, demuxer: Demuxer, label: str) -> None:
        self.pts, self.dts, self.discarded = array('d'), array('d'), array('b')
        self.keyframes: dict[PacketKey, int] = {}
        pictures = None
        for place, packet in enumerate(demuxer.packets()):
            self.pts.append(np.nan if packet.pts is None else packet.pts)
            self.dts.append(np.nan if packet.dts is None else packet.dts)
            self.discarded.append(packet.is_discard)
            if packet.is_keyframe:
                self.keyframes[packet_key(packet)] = place
            if not pictures:
                packet.pts = place  # The decoder hands this on to the packet's picture.
                pictures = demuxer.decode(packet)
            if place == MAX_FRAMES:
                check_limit(place + 1, MAX_FRAMES, f'{label}: the number of frames', 'Split the video.')
        if not (pictures := pictures or demuxer.decode(None)):
            raise Unreadable('no frame can be decoded')
        self.first_shown = pictures[0].pts or 0
        self.display = Display(pictures[0], demuxer.stream, label)


def _without_restarts(clock: np.ndarray) -> np.ndarray:
    """Make the times of recordings that were joined end to end run on, where each began its own clock."""
    if len(clock) < 3:
        return clock
    intervals = np.diff(np.unique(clock))
    interval = np.median(intervals) if len(intervals) else 0
    pieces = np.split(clock, np.flatnonzero(np.diff(clock) < -MAX_REORDERING * interval) + 1)
    for before, piece in pairwise(pieces):
        piece += before.max() + interval - piece.min()
    return clock


def _frame_rate(times: np.ndarray, stated: list[float]) -> float | None:
    """The first stated rate that the times bear out, or else their mean rate."""
    if not times[-1]:
        return next(iter(stated), None)
    mean = (len(times) - 1) / times[-1]
    # Over several frames, the rounding of timestamps matters little. A pause in the recording is an outlier.
    span = min(10, len(times) - 1)
    usual = span / max(np.median(times[span:] - times[:-span]), span / MAX_FPS)
    agreeing = (rate for rate in stated if min(abs(rate - mean), abs(rate - usual)) < _RATE_TOLERANCE * rate)
    return next(agreeing, float(mean))


def _spread(times: np.ndarray, fps: float) -> np.ndarray:
    """Times that rise strictly: frames that share a timestamp are spread up to the next one."""
    distinct, firsts = np.unique(times, return_index=True)
    end = distinct[-1] + (len(times) - firsts[-1]) / fps
    return np.interp(np.arange(len(times)), [*firsts, len(times)], [*distinct, end])


def _shortfall(demuxer: Demuxer, seconds: float) -> str | None:
    """What the header promises, if the file holds less."""
    stream = demuxer.stream
    if demuxer.container.format.name == 'avi':  # Its header counts the ticks of its clock, not frames.
        promised = stream.frames * float(stream.time_base or 0)
    elif stream.duration:
        promised = stream.duration * float(stream.time_base or 0)
    else:
        promised = (demuxer.container.duration or 0) / av.time_base
    return f'its header says {promised:.1f} s' if seconds < _COMPLETE * promised else None
