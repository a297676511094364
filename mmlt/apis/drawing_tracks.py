"""Drawing the tracks of ``track`` and ``associate`` on a video beside their results."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmlt.core.errors import MmltError
from mmlt.core.formats import ResultFiles
from mmlt.core.structures import BoxTable, Tracks
from mmlt.core.video import Source, TrackPainter, VideoWriter
from mmlt.core.video.images import decoded


def claim_video(files: ResultFiles) -> Path:
    """The path to draw on. ``<name>.mp4`` is often the source itself, so there is a second choice."""
    try:
        return files.add_file('.mp4')
    except MmltError:
        return files.add_file('.tracked.mp4')


class TrackVideo(VideoWriter):
    """A video with the source's size and timing, onto whose frames tracks are drawn."""

    def __init__(self, path: Path, source: Source, files: ResultFiles) -> None:
        super().__init__(path, source.fps / files.video.frames.step, pixel_aspect=source.pixel_aspect)
        self._painter = TrackPainter(files.video.classes)

    def draw(self, image: np.ndarray, time: float, tracks: Tracks | BoxTable) -> None:
        """Append one frame with its tracks."""
        self.write(self._painter.draw(image, tracks), time)


def draw_table(path: Path, source: Source, files: ResultFiles, table: BoxTable) -> None:
    """Draw finished tracks on all frames of a newly opened source."""
    with TrackVideo(path, source, files) as video:
        for frame in tqdm(source.frames(), 'Drawing', source.length, unit='frame', disable=None):
            video.draw(decoded(frame.picture, source.size), frame.time, table.at(frame.number))
