"""The layout of FairMOT's DLA-34, which CenterNet's shares."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from mmlt.apis.config import load_config

_RENAMES = {
    r'base\.': 'backbone.net.',
    r'(dla_up|ida_up)\.': r'neck.\1.',
    r'(hm|wh|reg|id)\.': r'head.\1.',
}


def matches(state: Mapping[str, Tensor]) -> bool:
    """Whether the weights have this layout."""
    return 'base.base_layer.0.weight' in state


def convert(state: Mapping[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The model's config, and the weights under its names."""
    model = load_config('fairmot_mot17').model
    model.backbone.pretrained = None
    model.data_preprocessor = dict(type='FramePreprocessor', mean=(0, 0, 0), std=(255, 255, 255))
    if 'id.2.bias' in state:
        model.head.embed_dim = model.reid_head.embed_dim = len(state['id.2.bias'])
    renamed = {
        re.sub(old, new, key, count=1): value
        for key, value in state.items()
        for old, new in _RENAMES.items()
        if re.match(old, key)
    }
    return model.to_dict(), renamed
