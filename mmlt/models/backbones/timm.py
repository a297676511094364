"""Any timm network as a backbone."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import timm
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.ops.depthwise import FastDepthwise
from mmlt.registry import MODELS

logger = logging.getLogger(__name__)

_COARSEST_STRIDE = 32


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """A pyramid of feature maps from a timm network, under timm's own parameter names in ``net``.

    A network with one stride throughout, such as a ViT, has its maps resized to strides 4, 8, 16 and 32.

    Example:
        >>> model = dict(backbone=dict(type='TimmBackbone', name='convnext_tiny', pretrained=True))

    Args:
        name: A timm architecture, such as ``dla34``.
        out_indices: The stages to return, finest first. Negative ones count from stride 32.
        pretrained: True for the architecture's default weights, a hub name such as ``timm/dla34.in1k``, or a
            file in timm's layout. They are read by ``init_weights``, which only training calls.
        frozen_bn: Keep BatchNorm's statistics as they are while training.
        input_size: (width, height), for architectures that are built for one size. Trackers pass their own.
        frozen_stages: Freeze every layer up to the end of the first so many of ``out_indices``.

    Attributes:
        out_channels: The width of each map.
        normalization: The ``mean`` and ``std`` that the pretrained weights expect, on the 0-255 scale.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int] = (-4, -3, -2, -1),
        pretrained: str | bool | None = None,
        frozen_bn: bool = False,
        input_size: Sequence[int] | None = None,
        frozen_stages: int = 0,
    ) -> None:
        super().__init__()
        if ':' in name or not timm.is_model(name):
            raise MmltError(f'timm has no architecture called {name!r}. timm.list_models() names them all.')
        self.name, self.pretrained, self.frozen_bn = name, pretrained, frozen_bn
        self._options: dict[str, Any] = dict(features_only=True, out_indices=tuple(out_indices))
        published = timm.get_pretrained_cfg(self._variant())
        if published is not None and published.fixed_input_size:
            if input_size is None:
                raise MmltError(
                    f'{name} is built for one size of image. Set model.input_size=(WIDTH,HEIGHT).'
                )
            self._options['img_size'] = input_size[1], input_size[0]
        try:
            self.net = timm.create_model(name, **self._options)
            self.out_channels: list[int] = self.net.feature_info.channels()
        except (AssertionError, IndexError, RuntimeError) as error:
            raise MmltError(
                f'timm cannot give the stages {tuple(out_indices)} of {name} ({error}). '
                'Change model.backbone.out_indices, or choose another architecture.'
            ) from error

        self.normalization = {
            key: [255 * value for value in getattr(published, key)] for key in ('mean', 'std') if published
        }
        self._is_channels_last = getattr(self.net, 'output_fmt', None) == 'NHWC'
        self._strides: list[int] = self.net.feature_info.reduction()
        is_flat = len(self._strides) > 1 and len(set(self._strides)) == 1
        if is_flat:
            self._strides = [_COARSEST_STRIDE >> finer for finer in reversed(range(len(self._strides)))]
        # Without an input size, an export takes any size, and a test of the shapes would fix it.
        self._resizes = is_flat or input_size is not None
        self.frozen_stages = frozen_stages
        for layer in self._frozen_layers():
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad = False

    def init_weights(self) -> None:
        """Have timm load the pretrained weights, if any are named."""
        if not self.pretrained:
            return
        try:
            with _requiring(self.net.state_dict()):
                loaded = timm.create_model(
                    self._variant(), pretrained=True, pretrained_cfg_overlay=self._source(), **self._options
                )
        except Exception as error:
            reason = ' '.join(str(error).split())[:200]
            is_mismatch = isinstance(error, KeyError) or 'state_dict' in reason
            check = (
                f'that model.backbone.name={self.name} is their architecture'
                if is_mismatch
                else 'the name and the connection'
            )
            raise MmltError(
                f'Could not load the pretrained weights {self.pretrained!r} ({reason}). Check {check}, set '
                'model.backbone.pretrained to a file, or pass --no-pretrained to start from random weights.'
            ) from error
        self.net.load_state_dict(loaded.state_dict())

    def train(self, mode: bool = True) -> Self:
        """Set the mode, leaving frozen BatchNorm layers in evaluation."""
        super().train(mode)
        for module in self.modules():
            if self.frozen_bn and isinstance(module, nn.BatchNorm2d):
                module.eval()
        for layer in self._frozen_layers():
            layer.training = False
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """(B, 3, H, W) to one (B, C, h, w) map a stage."""
        with FastDepthwise() if self.training and images.is_cpu else nullcontext():
            maps = self.net(images)
        if self._is_channels_last:
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        if self._resizes:
            maps = [
                _at_stride(level, images, stride) for level, stride in zip(maps, self._strides, strict=True)
            ]
        return tuple(maps)

    def _frozen_layers(self) -> list[nn.Module]:
        """The layers up to the end of the last frozen stage. timm declares them in running order."""
        if self.frozen_stages <= 0:  # mmdet's backbones write "none" as -1
            return []
        names, layers = zip(*self.net.named_modules(), strict=True)
        last = _flat_name(self.net.feature_info.module_name()[: self.frozen_stages][-1])
        in_last = [index for index, name in enumerate(names) if _flat_name(name).startswith(last)]
        return list(layers[: max(in_last, default=-1) + 1])

    def _variant(self) -> str:
        """The architecture, with the tag of the weights if they are timm's own for it."""
        tagged = str(self.pretrained).removeprefix('timm/')
        is_own = tagged.partition('.')[0] == self.name and tagged in timm.list_pretrained(f'{self.name}.*')
        return tagged if is_own else self.name

    def _source(self) -> dict[str, Any]:
        """Where timm is to find the weights, if not where it knows the variant's to be."""
        if not isinstance(self.pretrained, str) or self._variant() != self.name:
            return {}
        if (file := Path(self.pretrained).expanduser()).is_file():
            return dict(file=str(file), custom_load=False)
        architecture = self.pretrained.removeprefix('timm/').partition('.')[0]
        if self.pretrained.startswith('timm/') and architecture != self.name.partition('.')[0]:
            # A config that changes the architecture still inherits the old one's weights.
            logger.info(
                f'{self.pretrained} is for another architecture, so {self.name} takes its own weights.'
            )
            return {}
        return dict(hf_hub_id=self.pretrained, hf_hub_filename=None, custom_load=False)


@contextmanager
def _requiring(names: Iterable[str]) -> Iterator[None]:
    """Raise if timm loads nothing for one of these weights, which for some architectures it would only log.

    This also hides its warning that the classifier's weights go unused.
    """
    required = set(map(_flat_name, names))

    def check(record: logging.LogRecord) -> bool:
        listing = re.match(r'Missing keys \((.*?)\)', record.getMessage())
        if listing and required.intersection(map(_flat_name, listing[1].split(', '))):
            raise KeyError(listing[0])
        return False

    loading = logging.getLogger('timm.models._builder')
    level = loading.level
    loading.setLevel(logging.INFO)
    loading.addFilter(check)
    try:
        yield
    finally:
        loading.removeFilter(check)
        loading.setLevel(level)


def _flat_name(name: str) -> str:
    """timm wraps some networks and flattens others, so a layer's name may gain a prefix or lose its dots."""
    return name.removeprefix('model.').replace('.', '_') + '_'


def _at_stride(level: Tensor, images: Tensor, stride: int) -> Tensor:
    """A map with one cell for every ``stride`` pixels. Unpadded convolutions, as in Inception, give fewer."""
    size = tuple(math.ceil(side / stride) for side in images.shape[2:])
    return level if level.shape[2:] == size else F.interpolate(level, size, mode='bilinear')
