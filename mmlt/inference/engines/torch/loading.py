"""From frames as filmed to a letterboxed batch, on a GPU."""

import logging
import math
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision import io

from mmlt.core.letterbox import Letterbox, area_taps
from mmlt.core.video.images import Picture, decoded, is_plain_jpeg
from mmlt.inference.engines.network import Loader

logger = logging.getLogger(__name__)

_MAX_BATCH = 16
# Larger frames come in smaller batches, which bounds the memory.
_BATCH_SOURCE_PIXELS = _MAX_BATCH * 1920 * 1080
_BATCH_INPUT_PIXELS = _MAX_BATCH * 1088 * 608


class Jpeg(NamedTuple):
    """A JPEG file and its bytes."""

    path: Path
    data: Tensor


class DeviceLoader(Loader):
    """Decodes JPEG files and letterboxes on ``device``. Other frames are decoded on the host."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._decodes_jpeg = hasattr(io, 'decode_jpeg')  # torchvision plans to remove it
        self._stream = torch.cuda.Stream(device) if device.type == 'cuda' else None

    def batch_size(self, letterbox: Letterbox) -> int:
        by_source = _BATCH_SOURCE_PIXELS // math.prod(letterbox.source_size)
        return max(min(_MAX_BATCH, by_source, _BATCH_INPUT_PIXELS // math.prod(letterbox.input_size)), 1)

    def read(self, frame: Picture, letterbox: Letterbox) -> Jpeg | Tensor:
        """The frame's file if the device can decode it, else its pixels (3, H, W) ready to upload."""
        if self._decodes_jpeg and isinstance(frame, Path) and is_plain_jpeg(frame, letterbox.source_size):
            return Jpeg(frame, torch.from_numpy(np.fromfile(frame, np.uint8)))
        return self._stage(decoded(frame, letterbox.source_size))

    def load(self, frames: Sequence[Jpeg | Tensor], letterbox: Letterbox) -> Tensor:
        if self._stream is None or not any(isinstance(frame, Jpeg) for frame in frames):
            return self._load(frames, letterbox)
        # nvJPEG writes outside the order of torch's streams, so it must not be handed memory that queued
        # kernels still use. The allocator keeps each stream's memory apart, and this stream is idle.
        self._stream.synchronize()
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            batch = self._load(frames, letterbox)
        consumer = torch.cuda.current_stream(self._device)
        consumer.wait_stream(self._stream)
        batch.record_stream(consumer)
        return batch

    def _load(self, frames: Sequence[Jpeg | Tensor], letterbox: Letterbox) -> Tensor:
        from_files = iter(self._decode([frame for frame in frames if isinstance(frame, Jpeg)], letterbox))
        images = [next(from_files) if isinstance(frame, Jpeg) else frame for frame in frames]
        return letterbox_batch(
            torch.stack([i.to(self._device, non_blocking=True) for i in images]), letterbox
        )

    def _decode(self, files: list[Jpeg], letterbox: Letterbox) -> list[Tensor]:
        if files and self._decodes_jpeg:
            try:
                with warnings.catch_warnings(action='ignore'):  # of its removal
                    images = io.decode_jpeg([file.data for file in files], io.ImageReadMode.RGB, self._device)
                return [image.flip(0) for image in images]
            except RuntimeError as error:
                self._decodes_jpeg = False
                logger.warning(f'From {files[0].path} on, JPEG files are decoded with OpenCV: {error}')
        return [self._stage(decoded(file.path, letterbox.source_size)) for file in files]

    def _stage(self, image: np.ndarray) -> Tensor:
        staged = torch.empty(image.shape, dtype=torch.uint8, pin_memory=self._stream is not None)
        np.copyto(staged.numpy(), image)
        return staged.permute(2, 0, 1)


def letterbox_batch(images: Tensor, letterbox: Letterbox) -> Tensor:
    """`Letterbox.apply` for a uint8 batch (B, 3, h, w), on its device. Gives (B, 3, H, W), channels last."""
    (width, height), (rows, columns) = letterbox.input_size, letterbox.window
    batch = images.new_full((len(images), height, width, 3), letterbox.fill[0]).permute(0, 3, 1, 2)
    if letterbox.scaled_size != letterbox.source_size:
        images = _resample(
            _resample(images, 2, letterbox.scaled_size[1]), 3, letterbox.scaled_size[0]
        ).round_()
    batch[:, :, rows, columns] = images
    return batch


def _resample(images: Tensor, axis: int, length: int) -> Tensor:
    """Scale the rows (axis 2) or the columns (axis 3) to ``length`` with the area filter, giving float32."""
    pixels, shares = _taps_on(images.device, images.shape[axis], length)
    shares = shares[..., None] if axis == 2 else shares
    result = images.index_select(axis, pixels[0]) * shares[0]
    for tap in range(1, len(pixels)):
        result.addcmul_(images.index_select(axis, pixels[tap]), shares[tap])
    return result


@lru_cache(maxsize=64)
def _taps_on(device: torch.device, source: int, target: int) -> tuple[Tensor, Tensor]:
    """`area_taps` as the source pixels and their shares, each (T, target)."""
    first, shares = area_taps(source, target)
    pixels = first + np.arange(shares.shape[1])[:, None]
    return torch.tensor(pixels, device=device), torch.tensor(shares.T.copy(), device=device)
