"""Folding BatchNorm into the convolution before it, for inference."""

import copy
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

from mmlt.ops.deform_conv import DeformConv

#: In their networks, the names tell which convolution feeds only a BatchNorm. In a user's own, they may not.
_NAMING_PACKAGES = 'mmcv', 'mmdet', 'mmlt', 'timm', 'torchvision', 'transformers'


class _Slot(NamedTuple):
    owner: nn.Module
    name: str


def fold_batch_norm[Model: nn.Module](model: Model) -> Model:
    """A copy of ``model`` in eval mode that gives the same outputs with fewer layers.

    A BatchNorm is folded when it directly follows a convolution in an ``nn.Sequential``. In the modules of
    `_NAMING_PACKAGES`, it is also folded when ``bn<n>`` is declared directly after ``conv<n>``.
    """
    model = copy.deepcopy(model).eval()
    for module in list(model.modules()):
        for first, second in _consecutive(module):
            conv, norm = getattr(*first), getattr(*second)
            # Exact types: subclasses may add an activation or standardise their weights.
            if (
                type(conv) in (nn.Conv2d, DeformConv)
                and type(norm) in (nn.BatchNorm2d, nn.SyncBatchNorm, BatchNormAct2d)
                and norm.track_running_stats
                and norm.num_features == len(conv.weight)
            ):
                conv = copy.deepcopy(conv)  # It may serve elsewhere too, before another BatchNorm.
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    norm.running_mean,
                    norm.running_var,
                    norm.eps,
                    norm.weight,
                    norm.bias,
                )
                setattr(first.owner, first.name, conv)
                rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity().eval()
                setattr(second.owner, second.name, rest)
    return model


def _consecutive(module: nn.Module) -> list[tuple[_Slot, _Slot]]:
    """The pairs of layers in ``module`` of which the first feeds only the second."""
    if _is_chain(module):
        return list(pairwise(_steps(module)))
    if type(module).__module__.partition('.')[0] not in _NAMING_PACKAGES:
        return []
    if getattr(module, 'order', ('conv', 'norm'))[:2] != ('conv', 'norm'):  # a reordered ConvModule
        return []
    return [
        (_Slot(module, first), _Slot(module, second))
        for first, second in pairwise(module._modules)
        if _are_named_as_a_pair(module, first, second)
    ]


def _are_named_as_a_pair(module: nn.Module, first: str, second: str) -> bool:
    if not (first.startswith('conv') and second.startswith('bn')):
        return False
    if isinstance(getattr(module, second), BatchNormAct2d):
        return True  # timm's MobileNets and EfficientNets name the two differently, as in conv_dw and bn1.
    return first.removeprefix('conv') == second.removeprefix('bn')


def _is_chain(module: nn.Module) -> bool:
    return type(module).forward is nn.Sequential.forward


def _steps(chain: nn.Module) -> Iterator[_Slot]:
    for name in chain._modules:
        if _is_chain(step := getattr(chain, name)):
            yield from _steps(step)
        else:
            yield _Slot(chain, name)
