"""One video with its annotations."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from mmlt.core.dialects import Dialect
from mmlt.core.errors import MmltError
from mmlt.core.structures import BoxTable

Split = str | tuple[float, float]
SPLITS = {'all': (0.0, 1.0), 'first-half': (0.0, 0.5), 'second-half': (0.5, 1.0)}


def relabel(labels: np.ndarray, old: Iterable[str], new: Iterable[str]) -> np.ndarray:
    """Turn (N,) indices into the class names ``old`` into indices into ``new``; -1 for names it lacks."""
    index = {name: label for label, name in enumerate(new)}
    return np.array([*(index.get(name, -1) for name in old), -1])[labels]


@dataclass(frozen=True, eq=False)
class VideoSequence:
    """A range of frames of one video.

    Attributes:
        name: Unique among the sequences found together. Results are ``<name>.txt``.
        path: Its folder or zip.
        dialect: How its annotations are read and scored.
        length: Frames in the full sequence.
        frames: The frames in use.
        fps: Frames a second.
        size: (width, height) in pixels, if known.
        classes: The names that labels index.
        annotations: The rows within ``frames``; None without ground truth.
        first_identity: Where its identities start in a dataset of several sequences.
        images: Gives the file of a frame; None without images.
        open_ended: Whether ``length`` is merely the last annotated frame.
        unscorable: Why the annotations serve for training only, if so.
    """

    name: str
    path: Path
    dialect: Dialect
    length: int
    frames: range
    fps: float
    size: tuple[int, int] | None
    classes: tuple[str, ...]
    annotations: BoxTable | None
    first_identity: int = 0
    images: Callable[[int], Path] | None = None
    open_ended: bool = False
    unscorable: str | None = None

    @property
    def has_images(self) -> bool:
        """Whether it has a folder of frames or a video."""
        return self.images is not None

    def image_path(self, frame: int) -> Path:
        """The file of one frame. A video is unpacked into the cache on first need."""
        if self.images is None:
            raise MmltError(
                f'{self.path} has no images. Put the frames in its img1/ folder, '
                f'or its video beside it as {self.name}.mp4.'
            )
        return self.images(frame)

    def split(self, name: Split) -> Self:
        """Part of the frames in use: one of `SPLITS`, or (start, stop) as fractions, which are floored."""
        bounds = SPLITS.get(name, ()) if isinstance(name, str) else name
        if len(bounds) != 2 or not 0 <= bounds[0] < bounds[1] <= 1:
            raise MmltError(f'There is no split {name!r}. Use {", ".join(SPLITS)} or a pair like (0, 0.8).')
        # Rounding first keeps 0.29 * 100 from flooring to 28.
        start, stop = (math.floor(round(bound * len(self.frames), 6)) for bound in bounds)
        frames = self.frames[start:stop]
        rows = None if self.annotations is None else self.annotations.between(frames.start, frames.stop)
        open_ended = self.open_ended and frames.stop == self.length
        return replace(self, frames=frames, annotations=rows, open_ended=open_ended)

    def within(self, table: BoxTable) -> BoxTable:
        """The rows of results or detections that fall in the frames in use."""
        return table.between(
            self.frames.start, np.iinfo(np.int64).max if self.open_ended else self.frames.stop
        )

    def with_classes(self, classes: Iterable[str]) -> Self:
        """The same sequence, labelled by index into ``classes``. Rows of other classes get -1."""
        names, rows = tuple(classes), self.annotations
        if rows is not None:
            rows = replace(rows, labels=relabel(rows.labels, self.classes, names))
        return replace(self, classes=names, annotations=rows)

    @cached_property
    def track_ids(self) -> np.ndarray:
        """(T,) sorted ids of the tracks that are trained on."""
        rows = self.annotations
        if rows is None:
            return np.empty(0, np.int64)
        return np.unique(rows.ids[(rows.labels >= 0) & (rows.ids >= 0)])

    def identities(self, ids: np.ndarray) -> np.ndarray:
        """(N,) dense identities of track ``ids``; -1 for those not in `track_ids`."""
        ranks = np.searchsorted(self.track_ids, ids)
        return np.where(np.isin(ids, self.track_ids), self.first_identity + ranks, -1)
