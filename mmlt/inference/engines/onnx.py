"""An export on onnxruntime, which serves NVIDIA GPUs, and any file that OpenVINO cannot read."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.gpus import visible_gpu
from mmlt.core.libraries import configure_libraries
from mmlt.core.ranks import local_rank
from mmlt.inference.engines.exported import METADATA_KEY, GraphNetwork, Metadata, cpu_threads
from mmlt.inference.engines.network import Outputs

configure_libraries()
import onnxruntime  # noqa: E402  It reads its variables as it starts.

_PROVIDERS = {'cuda': 'CUDAExecutionProvider', 'cpu': 'CPUExecutionProvider'}


def usable_devices() -> list[str]:
    """The kinds of device that this onnxruntime was built for, with the one to prefer first."""
    return [kind for kind, name in _PROVIDERS.items() if name in onnxruntime.get_available_providers()]


class OnnxNetwork(GraphNetwork):
    """Runs a file that ``mmlt export`` wrote, in the precision that the file has.

    Args:
        path: The file.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default a GPU, if onnxruntime was built for one.
    """

    def __init__(self, path: Path, device: str | None = None) -> None:
        self._session = session = _open_session(path, device)
        text = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, '')
        shapes = {
            port.name: [side if isinstance(side, int) else None for side in port.shape]
            for port in session.get_inputs()
        }
        super().__init__(Metadata.from_json(text, path), shapes)
        on_gpu = session.get_providers()[0] == _PROVIDERS['cuda']
        gpu = session.get_provider_options().get(_PROVIDERS['cuda'], {}).get('device_id', 0)
        self.hardware = f'cuda:{gpu} with onnxruntime' if on_gpu else 'the CPU with onnxruntime'

    def _start(self, inputs: dict[str, np.ndarray]) -> Callable[[], Outputs]:
        names = [output.name for output in self._session.get_outputs()]
        outputs = dict(zip(names, self._session.run(names, inputs), strict=True))
        return lambda: outputs


def _open_session(path: Path, device: str | None) -> onnxruntime.InferenceSession:
    usable = usable_devices()
    kind, _, index = (device or usable[0]).partition(':')
    if kind not in usable:
        raise MmltError(
            f'This onnxruntime runs on {" or ".join(usable)}, not {device}. For a GPU, replace it with '
            'onnxruntime-gpu.'
        )
    onnxruntime.disable_telemetry_events()  # Windows reports through a channel of its own.
    if kind == 'cuda':
        onnxruntime.preload_dlls()  # pip's CUDA libraries, which otherwise only importing torch loads
        index = index or _gpu_of_this_rank()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cpu_threads()
    provider = _PROVIDERS[kind], {'device_id': index} if index else {}
    try:
        session = onnxruntime.InferenceSession(path, options, providers=[provider])
    except Exception as error:  # onnxruntime's errors have no common base
        raise MmltError(f'{path} cannot be loaded: {error} Export it again with `mmlt export`.') from None
    # Where CUDA does not start, onnxruntime goes on with the CPU.
    if session.get_providers()[0] != _PROVIDERS[kind] and (device or visible_gpu()):
        raise MmltError(
            'onnxruntime-gpu could not start CUDA; it gives the reason above. Install its libraries with '
            "`pip install 'onnxruntime-gpu[cuda,cudnn]'`, or pass --device cpu."
        )
    return session


def _gpu_of_this_rank() -> str:
    """The number of this process's GPU under torchrun, which has torch to count them. Otherwise empty."""
    if not (rank := local_rank()):
        return ''
    import torch

    return str(rank % max(torch.cuda.device_count(), 1))
