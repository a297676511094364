"""A tracker's network on PyTorch, set up for speed on its device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmlt.inference.engines.network import Loader, Network, Outputs
from mmlt.inference.engines.torch.graphs import GraphCache
from mmlt.inference.engines.torch.loading import DeviceLoader
from mmlt.inference.engines.torch.step import Step
from mmlt.ops.device import describe_device

Memory = tuple[Tensor, ...] | None


class TorchNetwork(Network):
    """A `Network` made from a copy of ``model``.

    On a CPU it runs in float32, a frame at a time. On a CUDA device it takes batches, which it loads there,
    runs in half precision and replays as CUDA graphs; the host waits once a batch, when it asks for the
    outputs.

    Args:
        model: the tracker, on the device to use.
        half: run convolutions in float16. The default is to do so on a CUDA device.
    """

    def __init__(self, model: Any, half: bool | None = None) -> None:
        self._device = next(model.parameters()).device
        self._on_gpu = self._device.type == 'cuda'
        self._half = self._on_gpu if half is None else half
        self._step = Step(model).to(memory_format=torch.channels_last)
        if self._half:
            _halve_convolutions(*self._step.model.convolutional_parts())
        self._forward = GraphCache(self._step) if self._on_gpu and model.fits_cuda_graph else self._step
        self.loader = DeviceLoader(self._device) if self._on_gpu else Loader()
        self.settings = self._step.settings
        self.hardware = describe_device(self._device, torch.float16 if self._half else torch.float32)
        self._full_batches: dict[tuple[int, ...], int] = {}  # for each input size
        self._last_shape: tuple[int, ...] = ()

    @torch.inference_mode()
    def run(
        self, images: Tensor | np.ndarray, memory: Memory, return_images: bool, min_score: float = 0.0
    ) -> tuple[Callable[[], Outputs], Memory]:
        images = torch.as_tensor(images).to(self._device, non_blocking=self._on_gpu)
        with self._current_device(), self._precision():
            outputs, features = self._forward(self._padded(images), *(memory or ()))
            outputs = {name: tensor[: len(images)] for name, tensor in outputs.items()}
            if return_images:
                outputs = {**outputs, 'images': images.permute(0, 2, 3, 1).contiguous()}
            # The next replay, perhaps for another video, overwrites a graph's results.
            return self._download(outputs), tuple(level.clone() for level in features) or None

    @torch.inference_mode()
    def finish(self, memory: tuple[Tensor, ...]) -> Outputs:
        with self._current_device(), self._precision():
            return self._download(self._step.model.decode(memory, memory))()

    def _padded(self, images: Tensor) -> Tensor:
        """Fill a video's last, short batch with its last frame.

        A new shape would miss the CUDA graph and make cuDNN choose its kernels again. Single frames are left
        alone, since someone is waiting for them.
        """
        size, full = tuple(images.shape[2:]), len(images)
        if images.shape != self._last_shape:  # A size that recurs is full, as for a video of larger frames.
            full = max(self._full_batches.get(size, 0), full)
        self._full_batches[size], self._last_shape = full, images.shape
        if not self._on_gpu or len(images) in (1, full):
            return images
        filler = images[-1:].expand(full - len(images), -1, -1, -1)
        return torch.cat([images, filler]).contiguous(memory_format=torch.channels_last)

    def _current_device(self) -> torch.cuda.device:
        return torch.cuda.device(self._device if self._on_gpu else -1)

    def _precision(self) -> torch.autocast:
        # A graph must not point into autocast's cache of weights, which is freed on leaving.
        return torch.autocast(self._device.type, torch.float16, enabled=self._half, cache_enabled=False)

    def _download(self, outputs: dict[str, Tensor]) -> Callable[[], Outputs]:
        """Queue the copies to the host, which are into pinned memory, and give what waits for them."""
        copies = {}
        for name, tensor in outputs.items():
            if tensor.is_floating_point():
                # Embeddings are nearly all of the bytes, and few of them will be kept.
                tensor = tensor.half() if name == 'embeddings' and self._half else tensor.float()
            copies[name] = tensor.to('cpu', non_blocking=self._on_gpu)
        return partial(_arrays, copies, torch.cuda.current_stream().record_event() if self._on_gpu else None)


def _arrays(tensors: dict[str, Tensor], copied: torch.cuda.Event | None) -> Outputs:
    if copied is not None:
        copied.synchronize()
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def _halve_convolutions(*modules: nn.Module) -> None:
    """Cast once the weights that autocast would cast at every call."""
    for module in modules:
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d):
                layer.half()
