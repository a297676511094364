"""A frame's way to its tracks: the detector, the choice of classes, appearance, and association."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core.association import Associator, build_associator
from mmlt.core.camera import Thumbnail, thumbnail
from mmlt.core.errors import MmltError
from mmlt.core.structures import Detections
from mmlt.core.video import Frame, Source
from mmlt.core.video.images import decoded
from mmlt.core.video.prefetch import batches
from mmlt.inference.appearance import Appearance
from mmlt.inference.classes import ClassFilter
from mmlt.inference.detectors import Detector, Observation, VideoDetector
from mmlt.inference.tracks import FrameTracks


@dataclass(frozen=True)
class Pipeline:
    """The stages that all videos share.

    Attributes:
        detector: Finds the objects.
        keep: Chooses among its classes.
        association: The associator's settings.
        appearance: Gives the embeddings.
    """

    detector: Detector
    keep: ClassFilter
    association: Mapping[str, Any]
    appearance: Appearance = field(default_factory=Appearance)

    def start(self, size: tuple[int, int] | None, fps: float) -> 'VideoTracker':
        """Begin a video. Its frames' (width, height) may be None if only detections will be given."""
        return VideoTracker(self, size, build_associator(self.association, fps))


class VideoTracker:
    """Tracks one video. Its tracks do not depend on how the frames are batched.

    Attributes:
        associator: Holds the video's tracks.
        watchers: Each is called with every frame's detections and tracks.
    """

    def __init__(self, pipeline: Pipeline, size: tuple[int, int] | None, associator: Associator) -> None:
        self.associator = associator
        self.watchers: list[Callable[[Detections, FrameTracks], None]] = []
        self._pipeline = pipeline
        self._size = size
        self._wants_appearance = pipeline.appearance.wants_images(associator)
        self._detector: VideoDetector | None = None
        self._embedding_length: int | None = None
        self._waiting: deque[Frame] = deque()  # frames that the detector has yet to report on

    @property
    def detector(self) -> VideoDetector:
        """The detector's work on this video, which begins at the first use."""
        if self._detector is None:
            assert self._size is not None
            detector, min_score = self._pipeline.detector, self.associator.min_score
            wants_images = self._wants_appearance or self.associator.uses_images
            floor = min_score if min_score > 0 else detector.score_floor
            self._detector = detector.start(self._size, floor, wants_images)
        return self._detector

    def push(self, frame: Frame) -> list[FrameTracks]:
        """Take the next frame, and return the tracks that it finishes: its own, unless there is a lag."""
        return self.finish([frame], self.detector.submit([self.detector.read(frame.picture)])())

    def finish(self, frames: Iterable[Frame], observations: Iterable[Observation]) -> list[FrameTracks]:
        """Note that ``frames`` have gone to the detector, and associate what has come back from it."""
        self._waiting.extend(frames)
        return [self._associate(self._waiting.popleft(), observation) for observation in observations]

    def flush(self) -> list[FrameTracks]:
        """End the video. Gives the tracks of the frames that a lag held back."""
        return self.finish([], self._detector.flush() if self._detector else [])

    def over(self, source: Source, images: bool = False) -> Generator[FrameTracks, None, None]:
        """The tracks of each frame of ``source``, with its BGR image if ``images`` is set."""
        with closing(self.frames_of(source, read_files=images)) as tracked:
            for frame, tracks in tracked:
                yield replace(tracks, image=decoded(frame.picture, source.size)) if images else tracks

    def frames_of(self, source: Source, read_files: bool) -> Generator[tuple[Frame, FrameTracks], None, None]:
        """Each frame of ``source`` with its tracks. ``read_files`` is as for `observe`."""
        with closing(observe(self.detector, source, read_files)) as observed:
            for frame, observation in observed:
                yield frame, self._associate(frame, observation)

    def cues(self, observation: Observation) -> tuple[Detections, Thumbnail | None]:
        """What the associator is given of one frame: the wanted detections, and a view of the camera."""
        detections, image = observation
        detections = self._pipeline.keep(detections)
        detections = self._pipeline.appearance.add(
            detections, image if self._wants_appearance else None, self._size
        )
        if image is None or self._size is None or not self.associator.uses_images:
            return detections, None
        return detections, thumbnail(image, self._size)

    def _associate(self, frame: Frame, observation: Observation) -> FrameTracks:
        detections, view = self.cues(observation)
        self._check_embeddings(detections, frame)
        tracks = FrameTracks(
            **vars(self.associator.update(detections, view, frame.time)),
            frame=frame.number,
            time=frame.time,
            classes=self._pipeline.keep.classes,
        )
        for watcher in self.watchers:
            watcher(detections, tracks)
        return tracks

    def _check_embeddings(self, detections: Detections, frame: Frame) -> None:
        if not len(detections):
            return
        length = 0 if detections.embeddings is None else detections.embeddings.shape[1]
        if self._embedding_length not in (None, length):
            raise MmltError(
                f'Frame {frame.number} has embeddings of length {length}, and earlier frames of length '
                f'{self._embedding_length}. Give the same kind for every frame, or the picture every time.'
            )
        self._embedding_length = length


def observe(
    detector: VideoDetector, source: Source, read_files: bool = False
) -> Generator[tuple[Frame, Observation], None, None]:
    """Each frame of a video with what the detector finds in it. Close this before the source.

    Threads read ahead, and a GPU works on one batch while the caller handles the one before. A live source
    is taken frame by frame instead, so that nothing waits for frames that are yet to be filmed.

    Args:
        detector: At work on this video.
        source: The video.
        read_files: Give the pixels in place of an image file, for a caller who would decode it again.
    """

    def read(frame: Frame) -> tuple[Frame, Any]:
        if read_files and isinstance(frame.picture, Path):
            frame = frame._replace(picture=decoded(frame.picture, source.size))
        return frame, detector.read(frame.picture)

    def reported(observations: list[Observation]) -> Iterator[tuple[Frame, Observation]]:
        return ((waiting.popleft(), observation) for observation in observations)

    waiting: deque[Frame] = deque()
    running: deque[Callable[[], list[Observation]]] = deque()
    if source.live:
        chunks = ([read(frame)] for frame in source.frames())
    else:
        detector.expect_batches()
        chunks = batches(source.frames(), read, detector.batch_size)
    with closing(chunks):
        for chunk in chunks:
            frames, inputs = zip(*chunk, strict=True)
            waiting.extend(frames)
            running.append(detector.submit(inputs))
            if source.live or len(running) > 1:
                yield from reported(running.popleft()())
    for wait in running:
        yield from reported(wait())
    yield from reported(detector.flush())


#: Stands in for the picture of a frame that only its detections tell of.
NO_PICTURE = np.empty((0, 0, 3), np.uint8)
