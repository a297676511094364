"""Moves frames to the device and normalises them there."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmlt.registry import MODELS


@MODELS.register_module()
class FramePreprocessor(BaseDataPreprocessor):
    """Turns BGR bytes into normalised RGB.

    The statistics are saved with the weights, so a checkpoint always sees the input that it was trained on.

    Args:
        mean: Per RGB channel, on the 0-255 scale. By default the tracker passes its backbone's.
        std: Likewise.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = (123.675, 116.28, 103.53),
        std: Sequence[float] = (58.395, 57.12, 57.375),
    ) -> None:
        super().__init__(non_blocking=torch.cuda.is_available())
        self.register_buffer('mean', torch.tensor(mean, dtype=torch.float32).view(3, 1, 1))
        self.register_buffer('std', torch.tensor(std, dtype=torch.float32).view(3, 1, 1))

    def normalize(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) uint8 BGR to float RGB, channels-last."""
        return ((images.flip(1) - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Stack a training batch as (N, T, 3, H, W). Test frames stay bytes, for the model's stream."""
        if not training:
            return data
        clips = torch.stack([self.cast_data(clip.movedim(1, -1)) for clip in data['inputs']])
        images = self.normalize(clips.flatten(0, 1).movedim(-1, 1))
        return {'inputs': images.unflatten(0, clips.shape[:2]), 'data_samples': data['data_samples']}
