"""What every associator offers, and the settings that all of them have."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mmlt.core.camera import View
from mmlt.core.plugins import Plugins
from mmlt.core.structures import Detections, Tracks


@dataclass(kw_only=True, eq=False)
class Associator(ABC):
    """Gives identities to the detections of one video, frame by frame. The fields are its settings.

    Classes never match each other. Ids count from 1 and are unique across classes.

    Attributes:
        search_space: The values that ``mmlt tune`` tries for each setting, in the order tried.
        fps: The video's frame rate.
        score_threshold: A detection must score above this to start a track.
        min_area: Only boxes of more square pixels than this are reported.
        max_aspect: Only boxes whose width over height is at most this are reported; None for any shape.
    """

    search_space: ClassVar[Mapping[str, tuple[float, ...]]] = {
        'score_threshold': (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
    }

    fps: float
    score_threshold: float = 0.4
    min_area: float = 0.0
    max_aspect: float | None = None

    def __post_init__(self) -> None:
        self.reset()

    @property
    def min_score(self) -> float:
        """Detections that score this or less are ignored."""
        return self.score_threshold

    @property
    def uses_images(self) -> bool:
        """Whether `update` has a use for the picture."""
        return False

    @property
    def is_idle(self) -> bool:
        """Whether no track is alive, so that a run of empty frames would change nothing."""
        return False

    @abstractmethod
    def reset(self) -> None:
        """Forget everything, to begin another video."""

    def update(self, detections: Detections, image: View | None = None, time: float | None = None) -> Tracks:
        """Take the next frame, even an empty one, and return the objects to report in it.

        Args:
            detections: In source pixels. Boxes that have no area or are not finite are ignored.
            image: The frame's thumbnail, or the camera's motion if that is known already.
            time: The frame's timestamp in seconds. By default it follows the one before at ``fps``.
        """
        boxes = np.asarray(detections.boxes, np.float64)
        if boxes is not detections.boxes:
            detections = replace(detections, boxes=boxes, scores=detections.scores.astype(np.float64))
        usable = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
        usable &= detections.scores > self.min_score
        if np.count_nonzero(np.isfinite(boxes)) < boxes.size:
            usable &= np.isfinite(boxes).all(axis=1)
        if np.count_nonzero(usable) < len(usable):
            detections = detections[usable.nonzero()[0]]
        tracks = self._step(detections, image)
        if self.min_area or self.max_aspect is not None:
            width, height = (tracks.boxes[:, 2:] - tracks.boxes[:, :2]).T
            tracks = tracks[
                (width * height > self.min_area) & (width <= (self.max_aspect or np.inf) * height)
            ]
        return tracks

    @abstractmethod
    def _step(self, detections: Detections, image: View | None) -> Tracks:
        """`update`, between the filter on detections and the filter on shapes."""


ASSOCIATORS: Plugins[type[Associator]] = Plugins(
    'association', 'mmlt.core.association', 'mmlt.inference.mmdet_trackers'
)
register_associator = ASSOCIATORS.register
