"""Tracking from Python. Only a model that needs torch imports it."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import mmlt.apis.checkpoint_detector  # noqa: F401  registers it
from mmlt.apis.clips import Location, Selection, find_clips
from mmlt.core.association import build_associator, with_type
from mmlt.core.errors import MmltError
from mmlt.core.formats.playback import open_sequence
from mmlt.core.limits import check_image_size
from mmlt.core.media import ASSUMED_FPS
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Detections, Tracks
from mmlt.core.video import Frame, Source
from mmlt.core.video.images import decoded
from mmlt.inference.appearance import Appearance, Embedder
from mmlt.inference.classes import ClassFilter, wanted_classes
from mmlt.inference.detectors import Detector, DetectorOptions, Observation, load_detector
from mmlt.inference.detectors.base import checked_input_size
from mmlt.inference.detectors.function import FunctionDetector
from mmlt.inference.foreign import names_in_order
from mmlt.inference.pipeline import NO_PICTURE, Pipeline, VideoTracker, observe
from mmlt.inference.tracks import FrameTracks

logger = logging.getLogger(__name__)

Model = str | Path | Detector | Callable[[np.ndarray], Any]
"""What `Tracker` finds objects with."""


class Tracker:
    """Follows objects through videos. Pass a whole source to `track`, or frames one by one to `update`.

    Example:
        >>> tracker = Tracker('facebook/detr-resnet-50', classes=['person'])
        >>> for tracks in tracker.track('street.mp4'):
        ...     print(tracks.frame, tracks.ids, tracks.boxes)

    Args:
        detector: A checkpoint, its work folder or a file from ``mmlt export``; a transformers detector by
            hub name or folder; a `Detector`; or a function from a BGR frame to detections, in any form that
            `update` takes. Without one, pass each frame's detections to `update`.
        association: The name of an associator to use in place of the model's, or settings to lay over the
            model's, with or without a ``type``.
        device: Such as ``cpu`` or ``cuda:1``. By default a GPU if there is one.
        classes: The names or numbers of the classes to track. By default all.
        input_size: The (width, height) for the model to run at, in place of its own.
        appearance: ``auto`` adds a colour descriptor to any embeddings that the detector has, and ``none``
            adds nothing. ``colour``, a timm model's name, or a function from a frame and boxes to
            embeddings replaces the detector's.
        class_names: The names of the class numbers of your own detections.
        fps: The frame rate of the frames that `update` is given.

    Attributes:
        association: The associator's settings.
        lag: How many frames late `update` reports: 1 for a model that sees pairs of frames, else 0.
    """

    def __init__(
        self,
        detector: Model | None = None,
        association: str | Mapping[str, Any] | None = None,
        device: str | None = None,
        *,
        classes: Sequence[str | int] | str | int | None = None,
        input_size: tuple[int, int] | None = None,
        appearance: str | Embedder | None = 'auto',
        class_names: Sequence[str] | Mapping[int, str] | None = None,
        fps: float = ASSUMED_FPS,
    ) -> None:
        wanted = wanted_classes(classes)
        self._has_detector = detector is not None
        self.detector = _detector_of(
            detector, DetectorOptions(device, checked_input_size(input_size), wanted)
        )
        if class_names is not None:
            names = names_in_order(class_names)
            self.detector.classes = (*names, *self.detector.classes[len(names) :])
        changes = settings_of(association)
        self.association = with_type(self.detector.association, changes.pop('type', None)) | changes
        self.lag = self.detector.lag
        keep = ClassFilter(self.detector, wanted)
        self.pipeline = Pipeline(self.detector, keep, self.association, Appearance(appearance, device))
        self.reset(fps)
        if self.detector.hardware:
            logger.info(f'{self.detector.name} runs on {self.detector.hardware}.')

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that the tracks' ``labels`` index."""
        return self.pipeline.keep.classes

    def reset(self, fps: float | None = None) -> None:
        """Make the next `update` begin a new video, whose ids count from 1.

        Args:
            fps: Its frame rate, if that is not the same as before.
        """
        if fps is not None:
            build_associator(self.association, fps)  # so that bad settings are refused here
            self._fps = fps
        self._video: VideoTracker | None = None
        self._size: tuple[int, int] | None = None
        self._frames_seen = 0

    def update(
        self,
        frame: Any = None,
        detections: Any = None,
        *,
        embeddings: Any = None,
        time: float | None = None,
    ) -> FrameTracks:
        """Track the video's next frame. Your arrays may be reused at once.

        Example:
            >>> tracker = Tracker(fps=25)
            >>> tracker.update(detections=[[10, 20, 50, 120, 0.9, 0]]).ids
            array([1])

        Args:
            frame: (H, W, 3) uint8 BGR. With your own detections it is optional, and gives appearance and the
                camera's motion.
            detections: For a tracker without a detector: an (N, 6) array or tensor of corners, score and
                class, ``supervision.Detections``, an ultralytics result, or `Detections`. Call this for
                frames with no objects too.
            embeddings: (N, D) for those detections, of any length and scale.
            time: The frame's timestamp in seconds, where frames are unevenly spaced.

        Returns:
            The frame's tracks. With a `lag` they are those of the frame before, and the first call has none.
        """
        if self._has_detector:
            if detections is not None or embeddings is not None:
                raise MmltError('This tracker has a detector. To pass detections yourself, use Tracker().')
            image = _checked_frame(frame)
        elif detections is None and getattr(frame, 'ndim', 0) != 3:
            image, detections = None, frame  # They came alone, in the first place.
        elif detections is None:
            raise MmltError('This tracker has no detector. Call update(frame, detections), with [] for none.')
        else:
            image = None if frame is None else _checked_frame(frame)

        video = self._video_of(image)
        number = self._frames_seen
        current = Frame(
            NO_PICTURE if image is None else image, number, number / self._fps if time is None else time
        )
        if self._has_detector:
            finished = video.push(current)
        else:
            found = self.detector.standardise(detections, self._size, embeddings)
            finished = video.finish([current], [Observation(found, image)])
        self._frames_seen += 1
        return self._only(finished)

    def flush(self) -> FrameTracks:
        """End the video. With a `lag` this gives its last frame's tracks, and without one no tracks."""
        finished = self._video.flush() if self._video else []
        self.reset()
        return self._only(finished)

    def track(
        self,
        source: Location | Source,
        fps: float | None = None,
        *,
        frames: range | slice | None = None,
        stride: int = 1,
        images: bool = False,
    ) -> Generator[FrameTracks, None, None]:
        """The tracks of each frame of a video, with no lag. Calls are independent, also of `update`.

        Args:
            source: A video file, a folder of images, a camera index, a stream URL or a sequence.
            fps: Replaces the frame rate that it states.
            frames: The frames to track, counted from 0, such as ``range(100, 200)``.
            stride: Track only every so many frames.
            images: Keep each frame in its tracks' ``image``.
        """
        if not self._has_detector:
            raise MmltError('This tracker has no detector. Give it one, or pass detections to update().')
        if isinstance(source, Source):
            opened, step = source, 1
        else:
            clip, *others = find_clips([source], Selection('all', frames, stride), fps=fps)
            if others:
                raise MmltError(f'{source} holds {len(others) + 1} videos. Pass one of them at a time.')
            opened, step = clip.open(), clip.frames.step
        with opened:
            yield from self.pipeline.start(opened.size, opened.fps / step).over(opened, images)

    def describe(self) -> dict[str, Any]:
        """The model and the settings, as a results folder records them."""
        return {
            'model': self.detector.name,
            'input_size': self.detector.options.input_size,
            'appearance': self.pipeline.appearance.name,
            'settings': self.association,
        }

    def _video_of(self, image: np.ndarray | None) -> VideoTracker:
        """The video that `update` is at. Its first frame sets its size."""
        if self._video is None:
            self._size = None if image is None else (image.shape[1], image.shape[0])
            check_image_size(self._size or (0, 0), 'This frame')
            self._video = self.pipeline.start(self._size, self._fps)
        elif image is not None and self._size is not None:
            decoded(image, self._size)  # refuses another size
        return self._video

    def _only(self, finished: list[FrameTracks]) -> FrameTracks:
        return finished[0] if finished else FrameTracks(**vars(Tracks.empty()), classes=self.classes)


def detect_sequence(
    tracker: Tracker, sequence: VideoSequence, min_score: float
) -> Generator[Detections, None, None]:
    """What a tracker's detector finds in each frame in use that has a picture, before association."""
    with open_sequence(sequence) as source:
        detector = tracker.detector.start(source.size, min_score, wants_images=False)
        with closing(observe(detector, source)) as observed:
            yield from (observation.detections for _, observation in observed)


def settings_of(association: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """The settings that a user gave, of which an associator's name alone is the short form."""
    return {'type': association} if isinstance(association, str) else dict(association or {})


def _detector_of(model: Model | None, options: DetectorOptions) -> Detector:
    if isinstance(model, str | Path):
        return load_detector(str(model), options)
    if options.input_size:
        raise MmltError('input_size applies to models that mmlt loads. Set it on your own detector instead.')
    if isinstance(model, Detector):
        return model
    if model is None:
        return Detector('The detections', options)
    if not callable(model):
        raise MmltError(f'A detector is a path, a hub name or a function, not a {type(model).__name__}.')
    return FunctionDetector(model)


def _checked_frame(frame: Any) -> np.ndarray:
    if isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size:
        return frame
    given = f'{frame.dtype} {frame.shape}' if isinstance(frame, np.ndarray) else type(frame).__name__
    raise MmltError(f'A frame is a uint8 array (height, width, 3) in BGR order, not {given}.')
