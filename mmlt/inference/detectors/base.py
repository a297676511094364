"""What a detector must offer, and how one is found by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.core.locations import no_model_at
from mmlt.core.plugins import Plugins
from mmlt.core.seen import SeenFrames
from mmlt.core.structures import Detections
from mmlt.core.video.images import Picture, decoded
from mmlt.inference.foreign import as_detections, class_names_in


@dataclass(frozen=True)
class DetectorOptions:
    """What the user asked of a detector. None leaves the choice to it.

    Attributes:
        device: Such as ``cpu`` or ``cuda:1``.
        input_size: The (width, height) to run at.
        classes: The names or numbers of the classes to track. The tracker drops the others itself.
    """

    device: str | None = None
    input_size: tuple[int, int] | None = None
    classes: Sequence[str | int] | None = None


def checked_input_size(size: Any) -> tuple[int, int] | None:
    """A user's (width, height) for a network's input, if they gave one."""
    if size is None:
        return None
    if np.shape(size) != (2,) or not all(isinstance(side, int | np.integer) and side >= 32 for side in size):
        raise MmltError(f'An input size is a width and a height of at least 32 pixels, not {size!r}.')
    check_image_size(size, 'The input size')
    return int(size[0]), int(size[1])


class Observation(NamedTuple):
    """What a detector makes of one frame.

    Attributes:
        detections: In source pixels.
        image: The whole frame in BGR, at whichever resolution is at hand. None if it was not asked for.
    """

    detections: Detections
    image: np.ndarray | None


class Detector:
    """Finds objects in frames. It keeps nothing about a video, so any number of videos may share it.

    Example:
        >>> @register_detector('yolo')
        ... class Yolo(Detector):
        ...     @classmethod
        ...     def matches(cls, name):
        ...         return name.startswith('yolo')
        ...
        ...     def __init__(self, name, options):
        ...         from ultralytics import YOLO
        ...
        ...         super().__init__(name, options)
        ...         self.model = YOLO(name)
        ...         self.classes = tuple(self.model.names.values())
        ...
        ...     def detect(self, images, min_score):
        ...         return self.model(images)

    Args:
        name: What the user gave in place of a checkpoint.
        options: The ``device`` and the ``input_size`` that they asked for.

    Attributes:
        classes: The names that its labels index. If none are given, they are learnt from its detections.
        association: The association settings that suit it. The user's override them.
        batch_size: The most frames that `detect` takes at once.
        lag: How many frames late it reports.
        score_floor: The least score worth reporting, where the associator sets none.
        hardware: Its device and precision, in words, if it knows them.
        seen: The frames that it was trained or tuned on.
    """

    classes: tuple[str, ...] = ()
    association: Mapping[str, Any] = {'type': 'fusion'}
    batch_size: int = 1
    lag: int = 0
    score_floor: float = -np.inf
    hardware: str | None = None
    seen = SeenFrames()

    def __init__(self, name: str, options: DetectorOptions) -> None:
        self.name = name
        self.options = options

    @classmethod
    def matches(cls, name: str) -> bool:
        """Whether ``name``, a path or any other text, means this kind of detector. It must be quick."""
        return False

    @property
    def version(self) -> Any:
        """Plain data that names its weights and settings. With one, ``mmlt tune`` caches its outputs."""
        return None

    def prepare(self, image: np.ndarray) -> Any:
        """The share of the work on one BGR frame that other threads can do ahead of time."""
        return image

    def detect(self, images: list[Any], min_score: float) -> Sequence[Any]:
        """The objects in each frame, in its own pixels and in any form that `Tracker.update` takes.

        Args:
            images: What `prepare` gave: by default, (H, W, 3) uint8 BGR frames of one size.
            min_score: Detections that score less will be ignored.
        """
        raise NotImplementedError

    def start(self, size: tuple[int, int], min_score: float, wants_images: bool) -> 'VideoDetector':
        """Begin a video whose frames are of (width, height) ``size``."""
        return VideoDetector(self, size, min_score, wants_images)

    def check_save(self, path: Path) -> None:
        """Refuse a ``path`` that `save` could not write, before the settings are searched for."""
        raise MmltError(f'{self.name} cannot store settings. Leave out --save, and pass the printed options.')

    def save(self, path: Path, association: Mapping[str, Any], seen: SeenFrames) -> None:
        """Write a copy that has these settings, the present input size, and these frames as `seen`."""
        raise NotImplementedError

    def standardise(self, found: Any, size: tuple[int, int] | None, embeddings: Any = None) -> Detections:
        """`as_detections`, which also adds any new classes to `classes`."""
        detections = as_detections(found, size, embeddings)
        names = class_names_in(found)
        count = max(int(detections.labels.max(initial=-1)), max(names, default=-1)) + 1
        known = [*self.classes, *map(str, range(len(self.classes), count))]
        # A class is called by its number until its name turns up.
        self.classes = tuple(names.get(n, name) if name == str(n) else name for n, name in enumerate(known))
        return detections


class VideoDetector:
    """A detector at work on one video, in steps that let reading, the network and association overlap.

    Attributes:
        batch_size: The most frames that `submit` takes.
    """

    def __init__(
        self, detector: Detector, size: tuple[int, int], min_score: float, wants_images: bool
    ) -> None:
        self.batch_size = detector.batch_size
        self._detector = detector
        self._size = size
        self._min_score = min_score
        self._wants_images = wants_images

    def expect_batches(self) -> None:
        """Learn that the frames will come from a file, before the first one is read."""

    def read(self, picture: Picture) -> Any:
        """Get one frame ready for `submit`. Any thread may call this."""
        image = decoded(picture, self._size)
        return image, self._detector.prepare(image)

    def submit(self, frames: Sequence[Any]) -> Callable[[], list[Observation]]:
        """Start on consecutive frames. Call the results in order, for the frames that each one finishes."""
        images, inputs = zip(*frames, strict=True)
        found = self._detector.detect(list(inputs), self._min_score)
        if len(found) != len(images):
            raise MmltError(f'{self._detector.name} gave {len(found)} results for {len(images)} frames.')
        observations = [
            Observation(
                self._detector.standardise(objects, self._size), image if self._wants_images else None
            )
            for objects, image in zip(found, images, strict=True)
        ]
        return lambda: observations

    def flush(self) -> list[Observation]:
        """End the video, and finish the frames that a detector with a lag still holds."""
        return []


DETECTORS: Plugins[type[Detector]] = Plugins('detector', 'mmlt.inference.detectors')
register_detector = DETECTORS.register


def find_detector(name: str) -> type[Detector]:
    """The kind of detector that ``name`` means. This loads nothing, so a mistake shows at once."""
    for detector_type in DETECTORS.values():
        if detector_type.matches(name):
            return detector_type
    raise no_model_at(name)


def load_detector(name: str, options: DetectorOptions) -> Detector:
    """Load the detector that ``name`` means."""
    return find_detector(name)(name, options)
