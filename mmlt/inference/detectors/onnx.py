"""A file from ``mmlt export`` as a detector."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmlt.core import cache
from mmlt.core.errors import MmltError
from mmlt.core.letterbox import padded
from mmlt.core.outputs import check_output, output
from mmlt.core.seen import SeenFrames
from mmlt.inference.detectors.base import DetectorOptions, register_detector
from mmlt.inference.detectors.network import NetworkDetector


@register_detector('onnx')
class OnnxDetector(NetworkDetector):
    """Runs on onnxruntime, without torch."""

    @classmethod
    def matches(cls, name: str) -> bool:
        return name.lower().endswith('.onnx')

    def __init__(self, name: str, options: DetectorOptions) -> None:
        from mmlt.inference.engines.onnx import OnnxNetwork

        self._path = Path(name).expanduser()
        self._onnx = OnnxNetwork(self._path, options.device)
        super().__init__(name, options, self._onnx)
        self.seen = self._onnx.metadata.seen
        fixed = self._onnx.fixed_size
        if fixed and self.input_size and padded(self.input_size) != fixed:
            raise MmltError(
                f'{name} takes only {fixed[0]}x{fixed[1]}. Export the checkpoint again with --input-size.'
            )

    @property
    def version(self) -> Any:
        return self.version_of(cache.file_digests(self._path.parent, [self._path]))

    def check_save(self, path: Path) -> None:
        if not self.matches(str(path)):
            raise MmltError(f'{path}: give the copy a name that ends in .onnx, by which mmlt recognises it.')
        check_output(path, self._path)

    def save(self, path: Path, association: Mapping[str, Any], seen: SeenFrames) -> None:
        import onnx

        from mmlt.inference.engines.onnx import METADATA_KEY

        settings = replace(self.network.settings, association=dict(association), input_size=self.input_size)
        metadata = replace(self._onnx.metadata, settings=settings, seen=seen)
        model = onnx.load(self._path)
        onnx.helper.set_model_props(model, {METADATA_KEY: metadata.to_json()})
        with output(path, self._path) as scratch:
            onnx.save(model, scratch)
