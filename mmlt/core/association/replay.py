"""A sequence's detections, kept so that they can be associated once or many times."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from tqdm import tqdm

from mmlt.core.association.base import Associator
from mmlt.core.camera import CameraFollower, Motion, Thumbnail
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Detections


@dataclass(frozen=True, eq=False)
class SequenceDetections:
    """All that association needs of one sequence.

    Attributes:
        sequence: Gives the frames in use, the frame rate and the classes.
        frames: (N,) ascending, the frame of each detection.
        detections: (N,) rows, labelled by index into the sequence's classes.
        motions: (F, 2, 3) the camera's motion into each frame in use; NaN where it is unknown.
    """

    sequence: VideoSequence
    frames: np.ndarray
    detections: Detections
    motions: np.ndarray | None = None

    def at(self, frame: int) -> Detections:
        """The detections of one frame, as views."""
        return self.detections[slice(*self.frames.searchsorted((frame, frame + 1)))]

    def with_motions(self, thumbnails: Iterable[Thumbnail]) -> Self:
        """Measure the camera's motion from a thumbnail of each frame in use."""
        follower, frames = CameraFollower(), self.sequence.frames
        matrices = (follower.follow(view, self.at(f)) for f, view in zip(frames, thumbnails, strict=True))
        return replace(self, motions=stack_motions(matrices))

    def replay(self, associator: Associator, progress: bool = False) -> BoxTable:
        """The tracks that a fresh associator makes. Frames with no detection and no track are skipped."""
        first = frame = self.sequence.frames.start
        stop = max(self.sequence.frames.stop, int(self.frames.max(initial=-1)) + 1)
        done, tracks = [], []
        with tqdm(
            desc=self.sequence.name, total=stop - first, unit='frame', disable=not progress or None
        ) as bar:
            while frame < stop:
                done.append(frame)
                tracks.append(associator.update(self.at(frame), self._motion(frame - first)))
                frame += 1
                if associator.is_idle:
                    row = self.frames.searchsorted(frame)
                    frame = int(self.frames[row]) if row < len(self.frames) else stop
                bar.update(frame - done[-1])
        return BoxTable.from_tracks(done, tracks)

    def _motion(self, index: int) -> Motion | None:
        if self.motions is None or index >= len(self.motions) or np.isnan(self.motions[index, 0, 0]):
            return None
        return Motion(self.motions[index])


def stack_motions(matrices: Iterable[np.ndarray | None]) -> np.ndarray:
    """What `CameraFollower` returns for each frame, as `SequenceDetections.motions`."""
    return np.reshape([np.full((2, 3), np.nan) if m is None else m for m in matrices], (-1, 2, 3))
