"""CUDA graphs, which launch a whole network for the price of one kernel."""

import logging
from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

logger = logging.getLogger(__name__)


class CudaGraph[Result]:
    """The kernels of one call of ``function``, to replay on other inputs of the same shapes.

    Every replay writes its results to the same tensors. The inputs' GPU must be the current one.
    """

    def __init__(self, function: Callable[..., Result], *inputs: Tensor) -> None:
        self._inputs = [tensor.clone() for tensor in inputs]
        self._graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # which, unlike the block inside, restores the stream on any error
            function(*self._inputs)  # libraries set themselves up once a stream, which cannot be recorded
            # A data loader's pinning thread and NCCL's watchdog may call CUDA meanwhile.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode='thread_local'):
                self._result = function(*self._inputs)

    def __call__(self, *inputs: Tensor) -> Result:
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._result


class GraphCache[Result]:
    """Calls ``function``, through a `CudaGraph` once the shapes of its inputs have come up often.

    Args:
        function: takes tensors, and never waits for the GPU.
        patience: plain calls before a shape is recorded. CudaGraph costs a few calls, which a short clip
            would not win back.
        capacity: recordings to keep. Each holds the memory of a whole forward pass.
    """

    def __init__(self, function: Callable[..., Result], patience: int = 16, capacity: int = 2) -> None:
        self._function, self._patience, self._capacity = function, patience, capacity
        self._calls: Counter[tuple[torch.Size, ...]] = Counter()
        self._recordings: dict[tuple[torch.Size, ...], Callable[..., Result]] = {}

    def __call__(self, *inputs: Tensor) -> Result:
        """The function's result, which the next call may overwrite."""
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            self._calls[shapes] += 1
            if self._calls[shapes] <= self._patience:
                return self._function(*inputs)
            del self._calls[shapes]
            if len(self._recordings) == self._capacity:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[shapes] = self._record(*inputs)
        return self._recordings[shapes](*inputs)

    def _record(self, *inputs: Tensor) -> Callable[..., Result]:
        try:
            return CudaGraph(self._function, *inputs)
        except RuntimeError as error:
            logger.warning(f'This model cannot run as a CUDA graph, so it will be slower: {error}')
            return self._function
