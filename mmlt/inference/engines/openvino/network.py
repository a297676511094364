"""A tracker's graph on OpenVINO, set up for speed on a CPU."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core.letterbox import Letterbox
from mmlt.inference.engines.exported import METADATA_KEY, GraphNetwork, Metadata, cpu_threads
from mmlt.inference.engines.network import Loader, Outputs
from mmlt.inference.engines.openvino import ov
from mmlt.inference.engines.openvino.deform import DeformSamples
from mmlt.inference.engines.openvino.precision import lower_to_bfloat16
from mmlt.inference.engines.openvino.upsampling import replace_upsampling
from mmlt.inference.engines.openvino.winograd import replace_convolutions

#: Where a graph has its `Metadata`. OpenVINO puts an ONNX file's there.
METADATA_PATH = ['framework', METADATA_KEY]

_MAX_STREAMS = 4  # Each holds the memory of a whole forward pass.
_MAX_WINOGRAD_THREADS = 2  # for one frame. Winograd's transforms run on one, while the others wait.
_OLDER_ISAS = 'SSE41', 'AVX', 'AVX2', 'AVX2_VNNI', 'AVX512_CORE', 'AVX512_CORE_VNNI'  # in oneDNN's words

_Shapes = tuple[tuple[str, tuple[int, ...]], ...]


def read_graph(path: Path) -> ov.Model:
    """Read an ONNX file, or one of OpenVINO's own. Raises RuntimeError if it cannot."""
    return _core().read_model(path)


class OpenVinoNetwork(GraphNetwork):
    """Runs a graph with its convolutions in bfloat16, if the CPU has that and the graph allows it.

    The frames of a batch run side by side, each on its share of the cores. That keeps every core busy while
    other threads decode and associate. A frame that comes alone gets all cores, since someone waits for it.

    Args:
        graph: It is left as it is.
        source: The file that it came from, for messages.
        float32: Never use bfloat16.
    """

    def __init__(self, graph: ov.Model, source: Path, float32: bool = False) -> None:
        text = graph.get_rt_info(METADATA_PATH).astype(str) if graph.has_rt_info(METADATA_PATH) else ''
        shapes = {
            port.any_name: [side.get_length() if side.is_static else None for side in port.partial_shape]
            for port in graph.inputs
        }
        super().__init__(Metadata.from_json(text, source), shapes)
        precision = _precision_for(graph, float32 or not self.metadata.bfloat16)
        self.hardware = f'the CPU with OpenVINO, {precision}'
        # A paired model's frames cannot overlap.
        self._streams = 1 if self.settings.paired else min(cpu_threads(), _MAX_STREAMS)
        self.loader = _StreamLoader(self._streams)
        self._runner = lru_cache(maxsize=4)(partial(_Runner, graph, precision))
        self._last_batch = 0
        self._is_batched = False

    def expect_batches(self, size: tuple[int, int]) -> None:
        width, height = size
        self._last_batch = self._streams
        blank = np.empty((1, 3, height, width), np.uint8)
        self._runner_for(self.inputs_for(blank, None, 0), self._streams)

    def run(
        self, images: np.ndarray, memory: Any, return_images: bool, min_score: float = 0.0
    ) -> tuple[Callable[[], Outputs], Any]:
        # One frame right after a batch is the end of a video, and not worth compiling for.
        self._is_batched = max(len(images), self._last_batch) > 1
        self._last_batch = len(images)
        return super().run(images, memory, return_images, min_score)

    def _start(self, inputs: dict[str, np.ndarray]) -> Callable[[], Outputs]:
        return self._runner_for(inputs, self._streams if self._is_batched else 1).start(inputs)

    def _runner_for(self, inputs: dict[str, np.ndarray], streams: int) -> '_Runner':
        return self._runner(tuple((name, array.shape) for name, array in inputs.items()), streams)


class _StreamLoader(Loader):
    def __init__(self, streams: int) -> None:
        self._streams = streams

    def batch_size(self, letterbox: Letterbox) -> int:
        return self._streams


class _Runner:
    """A graph that is compiled for inputs of these shapes, and for ``streams`` frames at once.

    Python's threads compile it and wait for it. OpenVINO's own asynchronous requests hold the GIL when they
    are dropped unfinished, and an `Operator` needs the GIL to finish.
    """

    def __init__(self, graph: ov.Model, precision: str, shapes: _Shapes, streams: int) -> None:
        self._names = [port.any_name for port in graph.outputs]  # Compiling adds others.
        self._threads = ThreadPoolExecutor(streams)
        self._of_thread = threading.local()
        self._compiled = self._threads.submit(_compile, graph.clone(), precision, shapes, streams)

    def start(self, inputs: dict[str, np.ndarray]) -> Callable[[], Outputs]:
        return self._threads.submit(self._infer, inputs).result

    def _infer(self, inputs: dict[str, np.ndarray]) -> Outputs:
        if not hasattr(self._of_thread, 'request'):
            self._of_thread.request = self._compiled.result().create_infer_request()
        return dict(zip(self._names, self._of_thread.request.infer(inputs).values(), strict=True))


def _compile(graph: ov.Model, precision: str, shapes: _Shapes, streams: int) -> ov.CompiledModel:
    """Rewrite ``graph`` for speed, in place, and compile it."""
    graph.reshape({name: list(shape) for name, shape in shapes})
    replace_upsampling(graph)
    if precision == 'bfloat16':
        lower_to_bfloat16(graph)
    elif precision == 'float32' and cpu_threads() <= _MAX_WINOGRAD_THREADS * streams:
        replace_convolutions(graph)
    settings = {
        # "dynamic" keeps the types that the graph states.
        'INFERENCE_PRECISION_HINT': 'dynamic' if precision == 'bfloat16' else 'f32',
        'INFERENCE_NUM_THREADS': cpu_threads(),
        'NUM_STREAMS': streams,
        'ENABLE_CPU_PINNING': False,  # Other threads and processes share the cores.
    }
    return _core().compile_model(graph, 'CPU', settings)


def _precision_for(graph: ov.Model, float32: bool) -> str:
    if any(node.get_type_name() == 'FakeQuantize' for node in graph.get_ops()):
        return 'int8'
    return 'bfloat16' if _has_bfloat16() and not float32 else 'float32'


def _has_bfloat16() -> bool:
    """OpenVINO asks the CPU, and overlooks a user's limit on its kernels, which would emulate bfloat16."""
    limit = os.environ.get('ONEDNN_MAX_CPU_ISA', '').upper()
    return (
        limit not in _OLDER_ISAS and _core().get_property('CPU', 'INFERENCE_PRECISION_HINT') == ov.Type.bf16
    )


@cache
def _core() -> ov.Core:
    core = ov.Core()
    core.add_extension(DeformSamples)
    return core
