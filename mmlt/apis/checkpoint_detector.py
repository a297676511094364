"""A checkpoint as a detector. It builds a model, so it sits above the detectors of `mmlt.inference`."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmlt.core import cache
from mmlt.core.errors import MmltError
from mmlt.core.outputs import check_output, output
from mmlt.core.seen import SeenFrames
from mmlt.core.work_folder import checkpoints_in, resolve_checkpoint
from mmlt.inference.detectors import DetectorOptions, register_detector
from mmlt.inference.detectors.network import NetworkDetector


@register_detector('torch')
class CheckpointDetector(NetworkDetector):
    """One of mmlt's trackers on PyTorch, from a checkpoint or the work folder that holds it."""

    @classmethod
    def matches(cls, name: str) -> bool:
        path = Path(name).expanduser()
        if path.is_dir():
            return bool(checkpoints_in(path))  # transformers' Trainer writes other .pth files
        suffix = path.suffix.lower()
        return suffix == '.pth' or (path.is_file() and suffix not in ('.onnx', '.safetensors', '.json'))

    def __init__(self, name: str, options: DetectorOptions) -> None:
        self._path = resolve_checkpoint(name)
        with _no_garbage_collection():
            from mmlt.engine.checkpoint import load_model
            from mmlt.inference.engines.torch.network import TorchNetwork
            from mmlt.ops.device import choose_device

            model = load_model(self._path, choose_device(options.device))
        super().__init__(str(self._path), options, TorchNetwork(model))
        self.seen = getattr(model, 'seen_frames', SeenFrames())

    @property
    def version(self) -> Any:
        return self.version_of(cache.file_digests(self._path.parent, [self._path]))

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


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Importing torch and OpenMMLab makes so many objects that rescanning them takes a fifth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
