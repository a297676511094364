"""The layout of Chained-Tracker's release."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from mmlt.apis.config import load_config

_BRANCHES = {
    'classificationModel': 'classification',
    'reidModel': 'verification',
    'regressionModel': 'regression',
}

#: Our name for each module outside the backbone.
_MODULES = {
    **{f'fpn.P{level + 3}_1': f'neck.lateral_convs.{level}.conv' for level in range(3)},
    **{
        f'fpn.{name}': f'neck.fpn_convs.{level}.conv'
        for level, name in enumerate(['P3_2', 'P4_2', 'P5_2', 'P6', 'P7_2'])
    },
    **{f'{old}.output': f'head.{new}.output' for old, new in _BRANCHES.items()},
    **{
        f'{old}.conv{i + 1}': f'head.{new}.tower.{i}.conv' for old, new in _BRANCHES.items() for i in range(4)
    },
}


def matches(state: Mapping[str, Tensor]) -> bool:
    """Whether the weights have this layout."""
    return 'reidModel.conv1.weight' in state


def convert(state: Mapping[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The model's config, and the weights under its names."""
    model = load_config('ctracker_mot17').model
    model.backbone.pretrained = None
    renamed = {}
    for key, value in state.items():
        module, _, name = key.rpartition('.')
        if module in _MODULES:
            renamed[f'{_MODULES[module]}.{name}'] = value
        elif re.match(r'(conv1|bn1|layer\d)\.', key):
            renamed[f'backbone.net.{key}'] = value
    return model.to_dict(), renamed
