"""What a format for tracks must offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from mmlt.core.plugins import Plugins
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Tracks


@dataclass(frozen=True)
class VideoInfo:
    """The video that some tracks belong to.

    Attributes:
        name: What its result files are called.
        source: What tells it from every other video, with no secret in it.
        classes: The names that the tracks' labels index.
        fps: Frames a second, before any stride.
        size: (width, height) of its frames, if known.
        frames: The frames that were tracked, counted from 0. A stop of None means to the end.
        path: Its video file or folder of images, if it is not a sequence.
        sequence: The sequence that it is, if any. Results must then have exactly its name.
        live: Whether it is a camera or a stream.
    """

    name: str
    source: str
    classes: tuple[str, ...]
    fps: float
    size: tuple[int, int] | None = None
    frames: slice = field(default_factory=lambda: slice(0, None, 1))
    path: Path | None = None
    sequence: VideoSequence | None = None
    live: bool = False

    @classmethod
    def of_sequence(cls, sequence: VideoSequence, classes: tuple[str, ...] | None = None) -> Self:
        """The frames in use of a sequence. ``classes`` replace its own, for a model that has others."""
        frames = sequence.frames
        return cls(
            name=sequence.name,
            source=str(sequence.path.resolve()),
            classes=classes or sequence.classes,
            fps=sequence.fps,
            size=sequence.size,
            frames=slice(frames.start, None if sequence.open_ended else frames.stop, frames.step),
            sequence=sequence,
        )


class TrackWriter(ABC):
    """Writes one video's tracks to one file, frame by frame.

    Args:
        path: The file, which is free to be written.
        video: What was tracked.

    Attributes:
        suffix: Ends the file's name.
    """

    suffix: ClassVar[str]

    def __init__(self, path: Path, video: VideoInfo) -> None:
        self.path = path
        self.video = video

    @abstractmethod
    def write(self, frame: int, time: float, tracks: Tracks) -> None:
        """Add the tracks of a frame, at ``time`` seconds. Frames ascend, and empty ones may be left out."""

    @abstractmethod
    def close(self) -> None:
        """Finish the file. This is also called when tracking stops early."""


FIELDS = 'frame', 'time', 'id', 'class', 'left', 'top', 'width', 'height', 'score'


def named_rows(frame: int, time: float, tracks: Tracks, classes: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """The `FIELDS` of each box. Frames count from 1, and numbers are rounded as in the MOT text."""
    boxes = np.array(tracks.boxes, np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    columns = tracks.ids.tolist(), tracks.labels.tolist(), boxes.round(3).tolist(), tracks.scores.tolist()
    for track_id, label, box, score in zip(*columns, strict=True):
        yield int(frame) + 1, round(float(time), 6), track_id, classes[label], *box, round(score, 4)


WRITERS: Plugins[type[TrackWriter]] = Plugins('format', 'mmlt.core.formats.writers')
register_writer = WRITERS.register
