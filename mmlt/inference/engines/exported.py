"""A tracker as a graph that needs no torch: what it takes, gives and stores, whichever engine runs it.

The graph's first input is ``images``, (1, 3, H, W) uint8 BGR, and its outputs are named as in `Detections`.
If it takes ``min_score``, it may leave out candidates that score less. A paired model also takes the features
of the frame before as ``previous_<level>``, reports on that frame, and gives the new frame's as
``features_<level>``.
"""

import json
import math
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.seen import SeenFrames
from mmlt.inference.engines.network import Loader, Network, Outputs, Settings

METADATA_KEY = 'mmlt'
#: Format 1 has fixed shapes. Format 2 adds the input ``min_score``.
FIXED_FORMAT, TRIMMING_FORMAT = 1, 2


@dataclass(frozen=True)
class Metadata:
    """What a graph holds under `METADATA_KEY`, as JSON.

    Attributes:
        settings: What tracking needs besides the graph.
        strides: Those of a paired model's feature levels.
        seen: The frames that the model was trained or tuned on.
        version: The graph's format.
        bfloat16: Whether an engine may run the convolutions in bfloat16.
    """

    settings: Settings
    strides: Sequence[int]
    seen: SeenFrames
    version: int
    bfloat16: bool

    @classmethod
    def from_json(cls, text: str, source: Path) -> Self:
        """Read what `to_json` gave, which was found in ``source``."""
        try:
            stored = json.loads(text)
            if (version := stored['version']) not in (FIXED_FORMAT, TRIMMING_FORMAT):
                raise MmltError(
                    f'{source} is in export format {version}, and this mmlt reads up to {TRIMMING_FORMAT}. '
                    'Upgrade mmlt, or export the checkpoint again.'
                )
            settings, seen = Settings(**stored['settings']), SeenFrames.from_meta(stored)
            return cls(settings, stored['strides'], seen, version, stored.get('bfloat16', False))
        except (KeyError, TypeError, ValueError):
            raise MmltError(
                f'{source} holds no tracker settings. Make the file with `mmlt export`.'
            ) from None

    def to_json(self) -> str:
        """The text to store."""
        stored = {
            'version': self.version,
            'settings': asdict(self.settings),
            'strides': self.strides,
            'bfloat16': self.bfloat16,
        }
        return json.dumps(stored | self.seen.to_meta())


def blank_features(levels: Iterable[tuple[int, int]], size: tuple[int, int]) -> dict[str, np.ndarray]:
    """The ``previous`` inputs for a video's first frame, given each level's channels and stride."""
    width, height = size
    return {
        f'previous_{level}': np.zeros(
            (1, channels, math.ceil(height / stride), math.ceil(width / stride)), np.float32
        )
        for level, (channels, stride) in enumerate(levels)
    }


def wants_openvino() -> bool:
    """False under ``MMLT_OPENVINO=0``, which has a CPU compute in float32 on PyTorch or onnxruntime."""
    return os.environ.get('MMLT_OPENVINO') != '0'


def cpu_threads() -> int:
    """``OMP_NUM_THREADS``, or the cores. Engines would count the host's, even in a container that has two."""
    first_level = os.environ.get('OMP_NUM_THREADS', '').partition(',')[0].strip()
    return int(first_level) if first_level.isdecimal() and int(first_level) else cv2.getNumberOfCPUs()


class _Memory(NamedTuple):
    image: np.ndarray
    previous: dict[str, np.ndarray]


class GraphNetwork(Network):
    """A `Network` for such a graph, which takes one frame at a time.

    Args:
        metadata: What the graph holds besides its operators.
        shapes: The shape of each input, with None for a side that is free.

    Attributes:
        fixed_size: The one (width, height) that the graph takes, or None if it takes any.
    """

    def __init__(self, metadata: Metadata, shapes: Mapping[str, Sequence[int | None]]) -> None:
        self.metadata, self.settings, self.loader = metadata, metadata.settings, Loader()
        _, _, height, width = shapes['images']
        self.fixed_size = (width, height) if width and height else None
        self._takes_min_score = 'min_score' in shapes
        self._levels = [
            (shapes[f'previous_{level}'][1] or 0, stride) for level, stride in enumerate(metadata.strides)
        ]

    @abstractmethod
    def _start(self, inputs: dict[str, np.ndarray]) -> Callable[[], Outputs]:
        """Begin on one frame, and give what waits for its outputs."""

    def run(
        self, images: np.ndarray, memory: _Memory | None, return_images: bool, min_score: float = 0.0
    ) -> tuple[Callable[[], Outputs], _Memory | None]:
        frames = []
        for image in images[:, None]:
            wait = self._start(self.inputs_for(image, memory, min_score))
            frames.append(wait)
            if self._levels:  # The next frame needs this one's features.
                outputs = wait()
                previous = {f'previous_{n}': outputs.pop(f'features_{n}') for n in range(len(self._levels))}
                memory = _Memory(image, previous)
        pictures = {'images': images.transpose(0, 2, 3, 1)} if return_images else {}
        return lambda: _stacked([wait() for wait in frames]) | pictures, memory

    def finish(self, memory: _Memory) -> Outputs:
        return self.run(memory.image, memory, return_images=False)[0]()

    def inputs_for(
        self, image: np.ndarray, memory: _Memory | None, min_score: float
    ) -> dict[str, np.ndarray]:
        """The graph's inputs for a frame (1, 3, H, W)."""
        previous = (
            memory.previous if memory else blank_features(self._levels, (image.shape[3], image.shape[2]))
        )
        floor = {'min_score': np.array([min_score], np.float32)} if self._takes_min_score else {}
        return {'images': image, **floor, **previous}


def _stacked(frames: list[Outputs]) -> Outputs:
    """The outputs of single frames as a batch. Those with fewer candidates are filled with scores of 0."""
    count = max(frame['scores'].shape[1] for frame in frames)
    batch = {
        name: np.zeros((len(frames), count, *column.shape[2:]), column.dtype)
        for name, column in frames[0].items()
    }
    for row, frame in enumerate(frames):
        for name, (column,) in frame.items():
            batch[name][row, : len(column)] = column
    return batch
