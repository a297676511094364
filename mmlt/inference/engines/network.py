"""What tracking asks of a model, whichever engine runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

import cv2
import numpy as np

from mmlt.core.letterbox import Letterbox, scale_by_area
from mmlt.core.video.display import VideoPicture
from mmlt.core.video.images import Picture, decoded
from mmlt.core.video.planes import yuv_to_bgr

#: A network's results for B frames: each column of `Detections` as (B, K, ...), in input pixels.
Outputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class Settings:
    """What tracking needs to know of a model besides its weights, as plain data."""

    input_size: tuple[int, int] | None
    classes: Sequence[str]
    association: dict[str, Any]
    suppression: dict[str, Any] | None
    paired: bool

    @classmethod
    def of(cls, model: object) -> Self:
        """Read them from the attributes of the same names."""
        return cls(*(getattr(model, field.name) for field in fields(cls)))


class Loader:
    """Turns frames as they were filmed into a network's input. This one works on the host."""

    def batch_size(self, letterbox: Letterbox) -> int:
        """How many frames to take at once. A CPU gains nothing from more than one."""
        return 1

    def read(self, frame: Picture, letterbox: Letterbox) -> Any:
        """The share of the work on one frame that other threads can do ahead of time."""
        if isinstance(frame, VideoPicture) and frame.has_planes and letterbox.shrinks:
            # Both steps are linear, so colours can be converted after scaling, when there are fewer.
            yuv = cv2.merge([scale_by_area(plane, letterbox.scaled_size) for plane in frame.planes()])
            return letterbox.apply(cv2.transform(yuv, yuv_to_bgr(frame.coding)))
        return letterbox.apply(decoded(frame, letterbox.source_size))

    def load(self, frames: Sequence[Any], letterbox: Letterbox) -> Any:
        """Turn what `read` gave into a letterboxed uint8 batch (B, 3, H, W), channels last."""
        return np.stack(frames).transpose(0, 3, 1, 2)


class Network(Protocol):
    """A model on an engine. It keeps nothing about a video, so any number of videos may share it.

    Attributes:
        hardware: Its device and precision, in words.
    """

    settings: Settings
    loader: Loader
    hardware: str

    def expect_batches(self, size: tuple[int, int]) -> None:
        """Begin to get ready for a file's frames, which have this (width, height) once letterboxed."""
        return  # Not every engine needs to.

    def run(
        self, images: Any, memory: Any, return_images: bool, min_score: float = 0.0
    ) -> tuple[Callable[[], Outputs], Any]:
        """Start on a batch.

        A paired model pairs each frame with the one before it, and reports on the earlier of the two. With
        no ``memory``, its first row means nothing.

        Args:
            images: As the loader gives them.
            memory: What the video's previous call returned, or None.
            return_images: Add the batch to the outputs, as ``images`` (B, H, W, 3).
            min_score: Candidates that score less may be left out.

        Returns:
            A function that waits for the outputs, and the next call's memory, None unless it is paired.
        """

    def finish(self, memory: Any) -> Outputs:
        """A paired model's outputs for the last frame, paired with itself."""
