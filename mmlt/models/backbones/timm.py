"""Any timm network as a backbone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import timm
from mmengine.model import BaseModule
from timm.models import load_state_dict, load_state_dict_from_hf
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.registry import MODELS


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The feature maps of a timm network, under timm's own parameter names in ``net``.

    Args:
        name: A timm architecture, such as ``dla34``.
        out_indices: The stages to return, finest first. Negative ones count from stride 32.
        pretrained: A hub name or a file with timm's weights. It is read by ``init_weights``, which only
            training calls.
        frozen_bn: Keep BatchNorm's statistics as they are while training.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int] = (-4, -3, -2, -1),
        pretrained: str | None = None,
        frozen_bn: bool = False,
    ) -> None:
        super().__init__()
        if ':' in name or not timm.is_model(name):
            raise MmltError(f'timm has no architecture called {name!r}. timm.list_models() names them all.')
        self.net = timm.create_model(name, features_only=True, out_indices=tuple(out_indices))
        self.out_channels: list[int] = self.net.feature_info.channels()
        self.pretrained = pretrained
        self.frozen_bn = frozen_bn

    def init_weights(self) -> None:
        """Load the pretrained weights, if any are named."""
        if self.pretrained is None:
            return
        read = load_state_dict if Path(self.pretrained).is_file() else load_state_dict_from_hf
        try:
            missing = self.net.load_state_dict(read(self.pretrained), strict=False).missing_keys
            if missing:
                raise ValueError(f'they lack {missing[0]}')
        except Exception as error:
            reason = str(error).strip().partition('\n')[0]
            raise MmltError(
                f'Could not load the pretrained weights {self.pretrained!r} ({reason}). Check the name and '
                'the connection, set model.backbone.pretrained to a file, or pass --no-pretrained to start '
                'from random weights.'
            ) from error

    def train(self, mode: bool = True) -> Self:
        """Set the mode, leaving frozen BatchNorm layers in evaluation."""
        super().train(mode)
        for module in self.modules():
            if self.frozen_bn and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """(B, 3, H, W) to one map a stage."""
        return tuple(self.net(images))
