"""Object detectors of the ``transformers`` library, by hub name or folder."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core.libraries import configure_libraries
from mmlt.core.seen import SeenFrames
from mmlt.core.structures import Detections
from mmlt.inference.classes import class_numbers
from mmlt.inference.detectors.base import Detector, DetectorOptions, register_detector

_FILE_SUFFIXES = ('.pth', '.pt', '.onnx', '.txt', '.npz')
_UNUSED_LABEL = 'N/A'  # DETR numbers its classes as COCO does, with gaps


@register_detector('transformers')
class HubDetector(Detector):
    """DETR, D-FINE, RT-DETR, RF-DETR or any other that ``AutoModelForObjectDetection`` loads."""

    score_floor = 0.1

    @classmethod
    def matches(cls, name: str) -> bool:
        path = Path(name).expanduser()
        if (path / 'config.json').is_file():
            return True
        # A mistyped path must not be sent to the hub.
        is_local = path.parent.exists() or path.suffix.lower() in _FILE_SUFFIXES
        return not is_local and re.fullmatch(r'\w[\w.-]*/\w[\w.-]*', name) is not None

    def __init__(self, name: str, options: DetectorOptions) -> None:
        configure_libraries()
        from mmlt.inference.engines.transformers import TransformersModel

        super().__init__(name, options)
        self._model = model = TransformersModel(name, options.device, options.input_size)
        self.classes = tuple(dict.fromkeys(label for label in model.labels if label != _UNUSED_LABEL))
        self.association = model.stored.get('association', self.association)
        self.seen = SeenFrames.from_meta(model.stored)
        self.batch_size = model.batch_size
        self.hardware = model.hardware
        wanted = class_numbers(self.classes, options.classes or self.classes, name)
        numbers = {self.classes[number]: number for number in wanted}
        self._labels = np.array([numbers.get(label, -1) for label in model.labels])

    @property
    def version(self) -> Any:
        return [*self._model.version(), self._labels.tolist()]

    def prepare(self, image: np.ndarray) -> Any:
        # On a CPU, torch in a second thread would bring a second team of workers, which slows the network's.
        return self._model.prepare(image) if self._model.is_on_gpu else image

    def detect(self, images: list[Any], min_score: float) -> list[Detections]:
        frames = images if self._model.is_on_gpu else [self._model.prepare(image) for image in images]
        return [self._one_class_a_box(found) for found in self._model.detect(frames, min_score)]

    def check_save(self, path: Path) -> None:
        self._model.check_save(path)

    def save(self, path: Path, association: Mapping[str, Any], seen: SeenFrames) -> None:
        self._model.save(path, {'association': dict(association), **seen.to_meta()})

    def _one_class_a_box(self, found: Detections) -> Detections:
        """Models that score by sigmoid list a box once for each likely class. Keep its best wanted one."""
        labels = self._labels[found.labels]
        rows = np.argsort(-found.scores, kind='stable')
        rows = rows[labels[rows] >= 0]
        _, firsts = np.unique(found.boxes[rows], axis=0, return_index=True)
        rows = rows[np.sort(firsts)]
        return Detections(found.boxes[rows], found.scores[rows], labels[rows])
