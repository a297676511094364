"""A tracker exported to ONNX: what its file holds, and running it without torch.

The graph's first input is ``images``, (1, 3, H, W) uint8 BGR, and its outputs are named as in `Detections`.
A paired model also takes the features of the frame before as ``previous_<level>``, reports on that frame, and
gives the new frame's as ``features_<level>``.
"""

import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime

from mmlt.core.errors import MmltError
from mmlt.inference.engines.network import Loader, Outputs, Settings

FORMAT_VERSION = 1
METADATA_KEY = 'mmlt'

_PROVIDERS = {'cuda': 'CUDAExecutionProvider', 'cpu': 'CPUExecutionProvider'}


def describe(settings: Settings, strides: Sequence[int]) -> str:
    """The value of `METADATA_KEY`. ``strides`` are those of a paired model's feature levels."""
    return json.dumps({'version': FORMAT_VERSION, 'settings': asdict(settings), 'strides': strides})


class _Memory(NamedTuple):
    image: np.ndarray
    features: list[np.ndarray]


class OnnxNetwork:
    """A `mmlt.inference.engines.network.Network` on onnxruntime, which takes one frame at a time.

    Args:
        path: A file that ``mmlt export`` wrote.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default a GPU, if onnxruntime was built for one.
    """

    def __init__(self, path: Path, device: str | None = None) -> None:
        self._session = _open_session(path, device)
        self.settings, self._strides = _read_metadata(self._session, path)
        self.loader = Loader()

    def run(
        self, images: np.ndarray, memory: _Memory | None, return_images: bool
    ) -> tuple[Callable[[], Outputs], _Memory | None]:
        outputs = self._run(images, memory.features if memory else self._blank_features(images))
        features = [outputs.pop(f'features_{level}') for level in range(len(self._strides))]
        if return_images:
            outputs['images'] = images.transpose(0, 2, 3, 1)
        return lambda: outputs, _Memory(images, features) if features else None

    def finish(self, memory: _Memory) -> Outputs:
        return self.run(memory.image, memory, return_images=False)[0]()

    def _run(self, images: np.ndarray, previous: list[np.ndarray]) -> Outputs:
        inputs = {'images': images, **{f'previous_{level}': maps for level, maps in enumerate(previous)}}
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, inputs), strict=True))

    def _blank_features(self, images: np.ndarray) -> list[np.ndarray]:
        return [
            np.zeros((*level.shape[:2], *(math.ceil(side / stride) for side in images.shape[2:])), np.float32)
            for level, stride in zip(self._session.get_inputs()[1:], self._strides, strict=True)
        ]


def _open_session(path: Path, device: str | None) -> onnxruntime.InferenceSession:
    usable = [kind for kind, name in _PROVIDERS.items() if name in onnxruntime.get_available_providers()]
    kind, _, index = (device or usable[0]).partition(':')
    if kind not in usable:
        raise MmltError(
            f'This onnxruntime runs on {" or ".join(usable)}, not {device}. For a GPU, replace it with '
            'onnxruntime-gpu.'
        )
    if not path.is_file():
        raise MmltError(f'{path} does not exist. Make it with `mmlt export`.')
    options = onnxruntime.SessionOptions()
    # Left to itself it starts a thread for every core of the host, even in a container that may use two.
    options.intra_op_num_threads = int(os.environ.get('OMP_NUM_THREADS') or cv2.getNumberOfCPUs())
    provider = _PROVIDERS[kind], {'device_id': index} if index else {}
    try:
        return onnxruntime.InferenceSession(path, options, providers=[provider])
    except Exception as error:  # onnxruntime's errors have no common base
        raise MmltError(f'{path} cannot be loaded: {error} Export it again with `mmlt export`.') from None


def _read_metadata(session: onnxruntime.InferenceSession, path: Path) -> tuple[Settings, list[int]]:
    try:
        stored = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        if stored['version'] != FORMAT_VERSION:
            raise MmltError(
                f'{path} is in export format {stored["version"]}, and this mmlt reads {FORMAT_VERSION}. '
                'Upgrade mmlt, or export the checkpoint again.'
            )
        return Settings(**stored['settings']), stored['strides']
    except (KeyError, TypeError, ValueError):
        raise MmltError(f'{path} holds no tracker settings. Make the file with `mmlt export`.') from None
