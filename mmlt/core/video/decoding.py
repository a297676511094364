"""Opening a container with FFmpeg, and decoding its video track."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import av
from av.container import InputContainer

from mmlt.core.limits import check_image_size
from mmlt.core.video.source import MAX_FPS

GUESSED_ORDER = ('avi', 'asf')  # formats that store when a packet is decoded, and not when it is shown

_TIGHT_FORMATS = ('matroska,webm', 'flv')  # in which only short headers lie between packets
_MAX_HEADER_BYTES = 100
_AVI_PART_BYTES = 10**9
_COMPLETE = 0.9  # of a file's duration, which may be that of a longer sound track
_PROGRESSIVE = 1  # FFmpeg's field orders above this one are interlaced.


class Unreadable(Exception):
    """Why a video cannot be read. Unlike FFmpeg's errors it leaves out the address, a secret at times."""


class Demuxer:
    """The packets of the video track of a file or a stream. A context manager.

    Args:
        address: An absolute path, a URL or an open file.
        label: What messages call it.
        options: FFmpeg's options for the protocol and the format.
        timeout: The most seconds to wait for a packet.

    Attributes:
        fault: The error at which the packets ended, if they did.
        is_near_damage: Whether packets may have been lost next to the latest one.
    """

    def __init__(
        self,
        address: str | IO[bytes],
        label: str,
        options: dict[str, str] | None = None,
        timeout: float | None = None,
    ) -> None:
        try:
            self.container: InputContainer = av.open(address, 'r', container_options=options, timeout=timeout)
        except av.FFmpegError as error:
            raise Unreadable(error.strerror) from None
        self.fault: str | None = None
        self.is_near_damage = False
        try:
            self.stream = _video_track(self.container)
            self.decoder = self.stream.codec_context
            check_image_size((self.decoder.width, self.decoder.height), label)
        except BaseException:
            self.close()
            raise

    @classmethod
    def of_file(cls, path: Path, label: str) -> Self:
        """Open a file, whose name FFmpeg must not take for a URL."""
        # With sortdts an AVI file is read by its table of contents, so damage hides none of its packets.
        # A larger file has one in parts, and lacks the last if its recording was cut off.
        options = {'fflags': '+sortdts'} if path.stat().st_size < _AVI_PART_BYTES else {}
        return cls(str(path.absolute()), label, options)

    @property
    def format(self) -> str:
        """FFmpeg's name for the container's format."""
        return self.container.format.name

    @property
    def tick(self) -> float:
        """The unit of the timestamps, in seconds."""
        return float(self.stream.time_base or 0)

    @property
    def stated_rates(self) -> list[float]:
        """The frame rates that the file claims, the more trustworthy first."""
        rates = [float(rate) for rate in (self.stream.guessed_rate, self.stream.average_rate) if rate]
        return [rate for rate in rates if rate < MAX_FPS]

    def packets(self) -> Iterator[av.Packet]:
        """The packets from here on, in decoding order, with one frame in each."""
        decoder = self.decoder
        if decoder.name == 'h264' and decoder.field_order > _PROGRESSIVE and decoder.framerate and self.tick:
            return _join_fields(self._video_packets(), 1 / float(decoder.framerate) / self.tick)
        return self._video_packets()

    def _video_packets(self) -> Iterator[av.Packet]:
        is_packed_tightly = self.format in _TIGHT_FORMATS
        end, has_skipped = None, False  # where in the file the last packet of any track ended
        try:
            for packet in self.container.demux():
                if not packet.size:  # It marks the end, or a frame that an AVI file's writer dropped.
                    continue
                if is_packed_tightly and packet.pos is not None:
                    has_skipped |= end is not None and packet.pos - end > _MAX_HEADER_BYTES
                    end = max(packet.pos, end or 0) + packet.size
                if packet.stream_index == self.stream.index:
                    self.is_near_damage, has_skipped = has_skipped or packet.is_corrupt, False
                    yield packet
        except av.FFmpegError as error:
            self.fault = error.strerror

    def shortfall(self, seconds: float) -> str | None:
        """What the header promises, if that is clearly more than the ``seconds`` of video that were found."""
        if self.format == 'avi':  # Its header counts the ticks of its clock, and not frames.
            promised = self.stream.frames * self.tick
        elif self.stream.duration:
            promised = self.stream.duration * self.tick
        else:
            promised = (self.container.duration or 0) / av.time_base
        return f'its header says {promised:.1f} s' if seconds < _COMPLETE * promised else None

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame] | None:
        """The pictures that a packet completes, or None if it is damaged. Pass None for the last ones."""
        try:
            return self.decoder.decode(packet)
        except av.FFmpegError:
            return None

    def close(self) -> None:
        self.container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _join_fields(packets: Iterator[av.Packet], frame_ticks: float) -> Iterator[av.Packet]:
    """Camcorders store the two halves of an interlaced frame in a packet each. Make one of such a pair."""
    first = None
    for packet in packets:
        is_field = 0 < (packet.duration or 0) < 0.75 * frame_ticks
        starts_a_frame = first is None or not is_field or (packet.is_keyframe and not first.is_keyframe)
        if first is not None and not starts_a_frame:
            frame = av.Packet(bytes(first) + bytes(packet))
            frame.pts, frame.dts, frame.is_keyframe = first.pts, first.dts, first.is_keyframe
            yield frame
            first = None
        elif is_field:
            first = packet
        else:
            yield packet
            first = None


def _video_track(container: InputContainer) -> av.VideoStream:
    tracks = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not tracks:
        raise Unreadable('it has no video track')
    if tracks[0].codec_context is None:
        raise Unreadable('its codec is unknown')
    return tracks[0]
