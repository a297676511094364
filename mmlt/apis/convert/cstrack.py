"""The layout of CSTrack's release, which numbers its 29 layers."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from mmlt.apis.config import load_config
from mmlt.core.errors import MmltError

_STEM = 'model.0.conv.conv.weight'
_DECODING = 10

#: Our name for each numbered layer that has weights.
_LAYERS = {
    0: 'backbone.stem',
    1: 'backbone.stages.0.down',
    2: 'backbone.stages.0.block',
    3: 'backbone.stages.1.down',
    4: 'backbone.stages.1.block',
    5: 'backbone.stages.2.down',
    6: 'backbone.stages.2.block',
    7: 'backbone.stages.3.down',
    8: 'backbone.stages.3.pool',
    9: 'backbone.stages.3.block',
    10: 'neck.pyramid.lateral5',
    13: 'neck.pyramid.merge4',
    14: 'neck.pyramid.lateral4',
    17: 'neck.pyramid.out3',
    18: 'neck.pyramid.down3',
    20: 'neck.pyramid.out4',
    21: 'neck.pyramid.down4',
    23: 'neck.pyramid.out5',
    24: 'neck.correlations.0',
    25: 'neck.correlations.1',
    26: 'neck.correlations.2',
    27: 'neck.attention',
    28: 'head',
}

#: Applied in order, once the layer has its name.
_RENAMES = {
    r'stem\.conv\.(conv|bn)': r'stem.\1',
    r'head\.m\.': 'head.levels.',
    r'pool\.cv2': 'pool.join',
    r'\.m\.(\d+)\.cv1': r'.bottlenecks.\1.mix',
    r'\.m\.(\d+)\.cv2': r'.bottlenecks.\1.spread',
    r'\.cv1': '.enter',
    r'\.cv2': '.bypass.conv',
    r'\.cv3': '.leave.conv',
    r'\.cv4': '.join',
    r'\.w1$': '.detection.own_share',
    r'\.w2$': '.identity.own_share',
    r'c_attention1\.0': 'detection.conv',
    r'c_attention2\.0': 'identity.conv',
    r'proj(\d)\.0': r'proj\1.project',
    r'proj(\d)\.\d\.conv_s\.0': r'proj\1.gate.reduce',
    r'proj(\d)\.\d\.s_attention': r'proj\1.gate.score',
    r'proj(\d)\.1': r'proj\1.up',
    r'proj1': 'scales.0',
    r'proj2': 'scales.1',
    r'proj3': 'scales.2',
    r'node\.0\.c_attention': 'gate.score',
    r'node\.1': 'join',
    r'neck\.attention\.node\.2': 'head.embed',
}


def matches(state: Mapping[str, Tensor]) -> bool:
    """Whether the weights have this layout."""
    return _STEM in state


def convert(state: Mapping[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The model's config, and the weights under its names."""
    if (decoding := state.get('model.28.k')) is not None and (decoding != _DECODING).any():
        raise MmltError(
            f'This CSTrack checkpoint decodes boxes with k = {decoding.flatten().tolist()}, which mmlt '
            f'cannot. Use one of the published model, which has k = {_DECODING}.'
        )
    model = load_config('cstrack_mot17').model
    if (anchors := state.get('model.28.anchor_grid')) is not None:
        model.head.anchors = anchors.reshape(3, -1, 2).tolist()

    renamed = {}
    for key, value in {**state, _STEM: _unstack_phases(state[_STEM])}.items():
        parts = re.fullmatch(r'model\.(\d+)\.(.+)', key)
        if parts is None or int(parts[1]) not in _LAYERS or key.endswith('num_batches_tracked'):
            continue
        layer, rest = _LAYERS[int(parts[1])], parts[2]
        if rest.startswith('bn.') and f'model.{parts[1]}.cv3.weight' in state:  # over both paths of a block
            renamed[f'{layer}.leave.{rest}'], renamed[f'{layer}.bypass.{rest}'] = value.chunk(2)
            continue
        name = f'{layer}.{rest}'
        for old, new in _RENAMES.items():
            name = re.sub(old, new, name)
        if name.endswith('own_share') or 'gate.score.1' in name:
            value = value.flatten()
        renamed[name] = value.flatten(1) if name == 'head.embed.weight' else value
    return model.to_dict(), renamed


def _unstack_phases(weight: Tensor) -> Tensor:
    """A 3x3 kernel on the stacked pixel phases, (C, 12, 3, 3), as a 6x6 kernel on the image."""
    # The phases run through the rows first. Axes: out, column phase, row phase, colour, row, column.
    return weight.reshape(-1, 2, 2, 3, 3, 3).permute(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6)
