"""What SVA's and DVA's assets share: a sequence's frames, known by their content."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core import cache
from mmlt.core.sequence import VideoSequence
from mmlt.core.video.images import decoded
from mmlt.longtail.compositing import Cutout
from mmlt.longtail.models import Segmenter, build_segmenter
from mmlt.longtail.tails import foreground_rows


class FrameAssets(ABC):
    """The cached files of one sequence. Building this opens no image and loads no model.

    Args:
        sequence: With ground truth.
        segmenter: The segmenter's settings.
    """

    def __init__(self, sequence: VideoSequence, segmenter: Mapping[str, Any]) -> None:
        self.sequence = sequence
        self.segmenter = dict(segmenter)
        self.foreground = foreground_rows(sequence)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The frames' width and height."""
        sequence = self.sequence
        return sequence.size or sequence.read_frame(sequence.pictured_frames[0]).shape[1::-1]

    @property
    @abstractmethod
    def paths(self) -> Mapping[int, tuple[Path, ...]]:
        """The files that training reads, for each frame that it changes."""

    @abstractmethod
    def mask(self, frame: int) -> np.ndarray:
        """(H, W) whether each pixel of a prepared frame belongs to what the segmenter cut out."""

    def exists(self, frame: int) -> bool:
        """Whether a frame's files are all in the cache."""
        return all(path.exists() for path in self.paths[frame])

    def missing(self, among: Container[int] | None = None) -> list[int]:
        """The frames that are not ready, of all or ``among`` some."""
        return [frame for frame in self.paths if (among is None or frame in among) and not self.exists(frame)]

    def _digests(self, frames: Iterable[int]) -> dict[int, str]:
        files = {frame: self.sequence.image_path(frame) for frame in frames}
        return dict(zip(files, cache.file_digests(self.sequence.path, files.values()), strict=True))

    def _segmenter_key(self) -> str:
        return cache.key_of(build_segmenter(self.segmenter).fingerprint)

    def _image(self, frame: int) -> np.ndarray:
        return decoded(self.sequence.image_path(frame), self.size)

    def _segment(self, segmenter: Segmenter, boxes: Mapping[int, np.ndarray]) -> list[list[Cutout]]:
        """The cut-outs of some boxes in each of some frames. A frame with no boxes is not encoded."""
        frames = [frame for frame in boxes if len(boxes[frame])]
        found = segmenter([self._image(f) for f in frames], [boxes[f] for f in frames]) if frames else []
        cutouts = dict(zip(frames, found, strict=True))
        return [cutouts.get(frame, []) for frame in boxes]
