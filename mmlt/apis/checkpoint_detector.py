"""A checkpoint as a detector. It builds a model, so it sits above the detectors of `mmlt.inference`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmlt.core import cache
from mmlt.core.errors import MmltError
from mmlt.core.garbage import lasting_objects
from mmlt.core.gpus import visible_gpu
from mmlt.core.outputs import check_output, output
from mmlt.core.seen import SeenFrames
from mmlt.core.work_folder import checkpoints_in, resolve_checkpoint
from mmlt.inference.detectors import DetectorOptions, register_detector
from mmlt.inference.detectors.network import NetworkDetector
from mmlt.inference.engines.exported import wants_openvino
from mmlt.inference.engines.network import Network


@register_detector('torch')
class CheckpointDetector(NetworkDetector):
    """One of mmlt's trackers, from a checkpoint or the work folder that holds it.

    A GPU runs it on PyTorch. For a CPU it is converted to an OpenVINO graph, which the cache keeps. PyTorch
    also runs the models that do not convert, and those with a user's own parts, whose code may change.
    """

    @classmethod
    def matches(cls, name: str) -> bool:
        path = Path(name).expanduser()
        if path.is_dir():
            return bool(checkpoints_in(path))  # transformers' Trainer writes other .pth files
        suffix = path.suffix.lower()
        return suffix == '.pth' or (path.is_file() and suffix not in ('.onnx', '.safetensors', '.json'))

    def __init__(self, name: str, options: DetectorOptions) -> None:
        self._path = resolve_checkpoint(name)
        with lasting_objects():
            network, self.seen = _load(self._path, options)
        super().__init__(str(self._path), options, network)

    @property
    def version(self) -> Any:
        return self.version_of(self._path)

    def check_save(self, path: Path) -> None:
        if path.suffix.lower() != '.pth':
            raise MmltError(f'{path}: give the copy a name that ends in .pth.')
        check_output(path, self._path)

    def save(self, path: Path, association: Mapping[str, Any], seen: SeenFrames) -> None:
        import torch

        from mmlt.engine.checkpoint import read_checkpoint

        checkpoint = read_checkpoint(self._path)
        meta = checkpoint['meta'] | seen.to_meta()
        meta['model'] |= {'association': dict(association), 'input_size': self.input_size}
        with output(path, self._path) as scratch:
            torch.save({'meta': meta, 'state_dict': checkpoint['state_dict']}, scratch)


def _load(path: Path, options: DetectorOptions) -> tuple[Network, SeenFrames]:
    """The checkpoint's network on the engine that suits it, and the frames that have shaped it."""
    # Once MMEngine is imported, a user's parts may have replaced mmlt's. Only the model can tell.
    is_surely_stock = 'mmengine' not in sys.modules
    is_for_cpu = options.device == 'cpu' or (options.device is None and visible_gpu() is None)
    if is_surely_stock and is_for_cpu and wants_openvino():
        from mmlt.inference.engines.openvino.checkpoints import stored_network

        if network := stored_network(path, options.input_size, options.device):
            return network, network.metadata.seen

    from mmlt.engine.checkpoint import load_model
    from mmlt.inference.engines.torch.network import TorchNetwork
    from mmlt.ops.device import choose_device

    device, stamp = choose_device(options.device), cache.stamp_of(path)
    model = load_model(path, device)
    if device.type == 'cpu' and wants_openvino():
        from mmlt.inference.engines.openvino.checkpoints import converted_network

        if network := converted_network(model, path, stamp, options.input_size, options.device):
            return network, model.seen_frames
    return TorchNetwork(model), model.seen_frames
