"""One of mmlt's own networks as a detector, whichever engine runs it."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core import cache
from mmlt.core.letterbox import Letterbox
from mmlt.core.limits import check_image_size
from mmlt.core.structures import Detections
from mmlt.core.video.images import Picture
from mmlt.inference.detectors.base import Detector, DetectorOptions, Observation, VideoDetector
from mmlt.inference.engines.network import Network, Outputs
from mmlt.inference.suppression import suppress

logger = logging.getLogger(__name__)


class NetworkDetector(Detector):
    """Letterboxes frames for ``network``, and maps its best boxes back to the source's pixels."""

    score_floor = 0.1

    def __init__(self, name: str, options: DetectorOptions, network: Network) -> None:
        super().__init__(name, options)
        settings = network.settings
        self.network = network
        self.input_size = options.input_size or settings.input_size
        check_image_size(self.input_size or (0, 0), name)
        self.classes = tuple(settings.classes)
        self.association = settings.association
        self.lag = int(settings.paired)
        self.hardware = network.hardware

    def version_of(self, file: Path) -> list[Any]:
        """`version`, given the file that the network came from."""
        version: list[Any] = [*cache.file_digests(file.parent, [file])]
        if self.options.input_size:
            version.append(list(self.options.input_size))
        return version

    def start(self, size: tuple[int, int], min_score: float, wants_images: bool) -> 'NetworkVideoDetector':
        return NetworkVideoDetector(self, size, min_score, wants_images)


class NetworkVideoDetector(VideoDetector):
    """Its images come from the network's input, the one picture that data loaders and files both have."""

    def __init__(
        self, detector: NetworkDetector, size: tuple[int, int], min_score: float, wants_images: bool
    ) -> None:
        super().__init__(detector, size, min_score, wants_images)
        self._network = detector.network
        self._letterbox = Letterbox(size, detector.input_size)
        self.batch_size = self._network.loader.batch_size(self._letterbox)
        self._memory: Any = None
        self._images: deque[np.ndarray] = deque()
        self._has_warned = False

    def expect_batches(self) -> None:
        self._network.expect_batches(self._letterbox.input_size)

    def read(self, picture: Picture) -> Any:
        return self._network.loader.read(picture, self._letterbox)

    def submit(self, frames: Sequence[Any]) -> Callable[[], list[Observation]]:
        return self.submit_letterboxed(self._network.loader.load(frames, self._letterbox))

    def submit_letterboxed(self, batch: Any) -> Callable[[], list[Observation]]:
        """`submit`, for frames that are already a letterboxed uint8 BGR batch (B, 3, H, W)."""
        # A paired model's first row is about the frame before the video.
        first_row = int(self._network.settings.paired and self._memory is None)
        wait, self._memory = self._network.run(batch, self._memory, self._wants_images, self._min_score)
        return lambda: self._observe(wait(), first_row)

    def flush(self) -> list[Observation]:
        memory, self._memory = self._memory, None
        return [] if memory is None else self._observe(self._network.finish(memory), first_row=0)

    def _observe(self, outputs: Outputs, first_row: int) -> list[Observation]:
        # Images are queued, because a paired model's boxes come one frame after theirs.
        self._images.extend(image[self._letterbox.window] for image in outputs.pop('images', ()))
        observations = []
        for row in range(first_row, len(outputs['scores'])):
            detections = self._select({name: column[row] for name, column in outputs.items()})
            observations.append(
                Observation(detections, self._images.popleft() if self._wants_images else None)
            )
        return observations

    def _select(self, candidates: Outputs) -> Detections:
        is_confident = candidates['scores'] >= self._min_score
        if is_confident.all() and not self._has_warned:
            self._has_warned = True
            logger.warning(
                f'A frame filled all {len(is_confident)} boxes that the model reports, so objects may be '
                'missed. Raise model.head.max_detections or the score threshold.'
            )
        columns = {name: column[is_confident] for name, column in candidates.items()}
        for name in columns.keys() & {'boxes', 'next_boxes'}:
            columns[name] = self._letterbox.to_source(columns[name])
        if 'embeddings' in columns:  # A GPU sends them in half precision.
            columns['embeddings'] = columns['embeddings'].astype(np.float32, copy=False)
        detections, suppression = Detections(**columns), self._network.settings.suppression
        return suppress(detections, suppression) if suppression else detections
