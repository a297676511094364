"""Embeddings from any timm network, run on each box's crop."""

import logging

import cv2
import numpy as np
import timm
import torch

from mmlt.core.errors import MmltError, first_line
from mmlt.core.libraries import configure_libraries
from mmlt.ops.device import choose_device, describe_device

logger = logging.getLogger(__name__)

_CROP_SIZE = 64, 128  # (width, height), as is usual in Re-ID
_CROPS_AT_ONCE = 256


class TimmEmbedder:
    """The pooled features of a pretrained timm network.

    Args:
        name: Such as ``resnet18``, ``resnet18.a1_in1k`` or ``timm/resnet18.a1_in1k``.
        device: By default a GPU, if there is one.
    """

    def __init__(self, name: str, device: str | None = None) -> None:
        architecture = name.removeprefix('timm/')
        if not timm.is_model(architecture):
            raise MmltError(
                f'There is no appearance {name!r}. Use auto, colour, none, or a timm model such as resnet18.'
            )
        self._device = choose_device(device)
        configure_libraries()
        try:
            network = timm.create_model(architecture, pretrained=True, num_classes=0)
        except Exception as error:  # timm and the hub share no base class
            raise MmltError(
                f'Could not load the weights of {name} ({first_line(error)}). Check the name and the '
                'connection, or use the appearance colour, which needs no download.'
            ) from error
        config = network.pretrained_cfg
        self._size = tuple(config['input_size'][:0:-1]) if config.get('fixed_input_size') else _CROP_SIZE
        self._mean = 255 * torch.tensor(config['mean'], device=self._device)
        self._std = 255 * torch.tensor(config['std'], device=self._device)
        self._network = network.eval().to(self._device, memory_format=torch.channels_last)
        logger.info(f'{name} describes the boxes on {describe_device(self._device, torch.float32)}.')

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, boxes: np.ndarray) -> torch.Tensor:
        """The (N, D) features of one or more (N, 4) boxes in a BGR frame."""
        features = []
        for start in range(0, len(boxes), _CROPS_AT_ONCE):
            crops = np.stack([self._crop(image, box) for box in boxes[start : start + _CROPS_AT_ONCE]])
            rgb = torch.from_numpy(crops).to(self._device).flip(-1)
            features.append(self._network(((rgb - self._mean) / self._std).permute(0, 3, 1, 2)))
        return torch.cat(features)

    def _crop(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The part of the box that is in the frame, or the nearest pixel if none is."""
        size = np.array(image.shape[1::-1])
        left, top = np.floor(box[:2].clip(0, size - 1)).astype(int)
        right, bottom = np.ceil(box[2:].clip((left + 1, top + 1), size)).astype(int)
        return cv2.resize(image[top:bottom, left:right], self._size, interpolation=cv2.INTER_AREA)
