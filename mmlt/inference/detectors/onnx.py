"""A file from ``mmlt export`` as a detector."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmlt.core.errors import MmltError
from mmlt.core.letterbox import padded
from mmlt.core.outputs import check_output, output
from mmlt.core.seen import SeenFrames
from mmlt.inference.detectors.base import DetectorOptions, register_detector
from mmlt.inference.detectors.network import NetworkDetector
from mmlt.inference.engines.exported import METADATA_KEY, GraphNetwork, wants_openvino


@register_detector('onnx')
class OnnxDetector(NetworkDetector):
    """Runs without torch: on OpenVINO, or on a GPU with onnxruntime-gpu."""

    @classmethod
    def matches(cls, name: str) -> bool:
        return name.lower().endswith('.onnx')

    def __init__(self, name: str, options: DetectorOptions) -> None:
        self._path = Path(name).expanduser()
        self._onnx = open_export(self._path, options.device)
        super().__init__(name, options, self._onnx)
        self.seen = self._onnx.metadata.seen
        fixed = self._onnx.fixed_size
        if fixed and self.input_size and padded(self.input_size) != fixed:
            raise MmltError(
                f'{name} takes only {fixed[0]}x{fixed[1]}. Export the checkpoint again with --input-size.'
            )

    @property
    def version(self) -> Any:
        return self.version_of(self._path)

    def check_save(self, path: Path) -> None:
        if not self.matches(str(path)):
            raise MmltError(f'{path}: give the copy a name that ends in .onnx, by which mmlt recognises it.')
        check_output(path, self._path)

    def save(self, path: Path, association: Mapping[str, Any], seen: SeenFrames) -> None:
        import onnx

        settings = replace(self.network.settings, association=dict(association), input_size=self.input_size)
        metadata = replace(self._onnx.metadata, settings=settings, seen=seen)
        model = onnx.load(self._path)
        onnx.helper.set_model_props(model, {METADATA_KEY: metadata.to_json()})
        with output(path, self._path) as scratch:
            onnx.save(model, scratch)


def open_export(path: Path, device: str | None) -> GraphNetwork:
    """An export on the engine that suits ``device``, which is by default a GPU if onnxruntime can use one."""
    from mmlt.inference.engines.onnx import OnnxNetwork, usable_devices

    if not path.is_file():
        raise MmltError(f'{path} does not exist. Make it with `mmlt export`.')
    if (device or usable_devices()[0]) != 'cpu' or not wants_openvino():
        return OnnxNetwork(path, device)

    from mmlt.inference.engines.openvino.network import OpenVinoNetwork, read_graph

    try:
        graph = read_graph(path)
    except RuntimeError:  # onnxruntime has more operators, and says what is wrong with a damaged file.
        return OnnxNetwork(path, 'cpu')
    return OpenVinoNetwork(graph, path)
