"""Lets mmdet import on mmcv-lite, which lacks the compiled operators that mmlt never calls."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from torch import Tensor

from mmlt.core.errors import MmltError

_NAME = 'mmcv._ext'


class _StandIn(ModuleType):
    """Has every operator. NMS runs on torchvision, and the rest raise when called."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        from torchvision.ops import nms

        return nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('__'):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise MmltError(f'The operator {name} needs the full mmcv build: install mmcv==2.1.0.')

        return missing


def stand_in_for_compiled_ops() -> None:
    """Register the stand-in, unless a compiled mmcv is installed."""
    if _NAME not in sys.modules and importlib.util.find_spec(_NAME) is None:
        sys.modules[_NAME] = module = _StandIn(_NAME)
        module.__spec__ = importlib.machinery.ModuleSpec(_NAME, None)
