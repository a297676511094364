"""Builds a model from the config in a checkpoint, which is data from a stranger.

MMEngine's registries import any name that they do not know, and mmcv turns arguments such as
``padding_mode`` into such names. So three rules hold here:

1. Every ``type`` must already be in a registry's table, as a part of mmlt's, of a module that the user has
   imported, or of mmdet's networks.
2. The libraries' parts get no text but the fixed words of `_WORDS`.
3. While the model is built, the registries can import nothing, and the weights cannot outgrow the file.
"""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from mmengine.registry import MODELS as ROOT_MODELS
from mmengine.registry import DefaultScope
from torch import Tensor
from torch.nn.modules.module import register_module_parameter_registration_hook

from mmlt.core.errors import MmltError
from mmlt.models.mot.base import OnlineTracker
from mmlt.models.mot.joint import JointTracker
from mmlt.registry import MODELS

MAX_VALUES = 200_000
MAX_DEPTH = 16
MAX_INTEGER = 2**24
MAX_TENSORS = 20_000
#: Weights that may be built beyond those in the file, since timm builds a whole classifier and prunes it.
SPARE_WEIGHTS = 2**27

_LIBRARIES = ('mmcv.', 'mmdet.', 'mmengine.', 'torch.')
_MMDET_NETWORKS = tuple(f'mmdet.models.{kind}.' for kind in ('backbones', 'necks', 'dense_heads', 'losses'))

#: The layers that mmcv's settings may name.
_LAYERS = {
    'act_cfg': {
        'ELU',
        'GELU',
        'HSigmoid',
        'HSwish',
        'LeakyReLU',
        'ReLU',
        'ReLU6',
        'SiLU',
        'Sigmoid',
        'Swish',
    },
    'conv_cfg': {'Conv', 'Conv2d', 'ConvAWS', 'ConvWS'},
    'norm_cfg': {'BN', 'BN2d', 'GN', 'IN', 'LN', 'SyncBN'},
    'upsample_cfg': {'bilinear', 'deconv', 'nearest'},
}
#: The only text that a library's part may be given, by argument.
_WORDS = {
    'add_extra_convs': {'on_input', 'on_lateral', 'on_output'},
    'arch': {'P5', 'P6', *(f'b{size}' for size in range(9))},
    'block': {'BASIC', 'BOTTLENECK'},
    'conv_bias': {'auto'},
    'mode': {'bilinear', 'linear', 'log', 'nearest', 'square'},
    'pooling_type': {'AVG', 'MAX'},
    'reduction': {'mean', 'none', 'sum'},
    'style': {'caffe', 'pytorch'},
}
#: How training began, which the stored weights make irrelevant.
_INITIALISATION = ('init_cfg', 'pretrained')
#: These choose among mmlt's own plug-ins, which never import a name.
_TRACKING_SETTINGS = ('association', 'suppression')

_building = threading.Lock()


def check_plain(config: Any, source: Path) -> None:
    """Refuse a config that is anything but a modest tree of numbers and text."""
    pending, count = [(config, 0)], 0
    while pending:
        value, depth = pending.pop()
        count += 1
        if isinstance(value, dict):
            pending += [(item, depth + 1) for pair in value.items() for item in pair]
        elif isinstance(value, list | tuple):
            pending += [(item, depth + 1) for item in value]
        elif not isinstance(value, str | int | float | None):
            raise MmltError(f"{source} has a {type(value).__name__} in its model's description.")
        is_huge = isinstance(value, int) and abs(value) > MAX_INTEGER
        if is_huge or depth > MAX_DEPTH or count + len(pending) > MAX_VALUES:
            raise MmltError(f'{source} describes a model far larger than any tracker.')


def build_stored(config: Mapping[str, Any], source: Path) -> OnlineTracker:
    """The tracker that a checkpoint describes, with random weights and without what only training uses.

    Args:
        config: The description, which has passed `check_plain`.
        source: The checkpoint.
    """
    vetting = _Vetting(source)
    tracker = vetting.part_named(config.get('type'), vetting.scope_of(config, 'mmlt'))
    if not (isinstance(tracker, type) and issubclass(tracker, OnlineTracker)):
        raise MmltError(
            f"{source} holds a {config['type']}, which is not one of mmlt's trackers. Use `mmlt test`."
        )
    settings = {key: config[key] for key in _TRACKING_SETTINGS if key in config}
    if issubclass(tracker, JointTracker) and 'reid_head' in config:
        vetting.check_unbuilt(config['reid_head'])
        settings['reid_head'] = None
    network = vetting.vetted({key: config[key] for key in config if key not in settings})
    with _building, _no_imports(vetting), _weights_limited_by(source):
        try:
            with DefaultScope.overwrite_default_scope('mmlt'):
                return MODELS.build(network | settings)
        except MmltError:
            raise
        except Exception as error:
            raise MmltError(f'{source} describes a model that cannot be built: {error}') from error


class _Vetting:
    """Applies the first two rules to one checkpoint's config."""

    def __init__(self, source: Path) -> None:
        self.source = source

    def vetted(self, value: Any, key: str = '', scope: str = 'mmlt', in_library: bool = False) -> Any:
        """A copy of the setting ``key`` that is safe to build. ``in_library``: a library's part gets it."""
        if isinstance(value, list | tuple):
            return type(value)(self.vetted(item, key, scope, in_library) for item in value)
        if isinstance(value, str) and in_library and value not in _WORDS.get(key, ()):
            self.refuse(f'{key}={value!r}')
        if not isinstance(value, dict):
            return value

        scope = self.scope_of(value, scope)
        if 'type' in value:
            is_layer = isinstance(value['type'], str) and value['type'] in _LAYERS.get(key, ())
            in_library = is_layer or _is_library_part(self.part_named(value['type'], scope))
        copy = {}
        for name, item in value.items():
            if name in ('type', '_scope_'):
                copy[name] = item
            elif name in _INITIALISATION:
                copy[name] = None
            elif self._is_unknown_loss(name, item, scope):
                self.check_unbuilt(item)  # and the part falls back on its default loss
            else:
                copy[name] = self.vetted(item, name, scope, in_library)
        return copy

    def scope_of(self, config: Mapping[str, Any], inherited: str) -> str:
        """The registry in which a config's bare names are looked up. MMEngine imports it."""
        scope = config.get('_scope_') or inherited
        if scope not in ('mmlt', 'mmdet'):
            self.refuse(f'_scope_={scope!r}')
        return scope

    def part_named(self, name: Any, scope: str) -> Any:
        """The class of a part that a checkpoint may have."""
        part = _registered(name, scope)
        if part is None and _is_bare(name):
            raise MmltError(
                f'{self.source} has a part named {name!r}, which mmlt does not know. If it is your own, pass '
                '--import MODULE, or in Python import the module that registers it first.'
            )
        if part is None or not _is_network_part(part):
            self.refuse(f'type={name!r}')
        return part

    def check_unbuilt(self, value: Any) -> None:
        """Parts that only training uses may be unknown, but a name that reaches for code marks a bad file."""
        if isinstance(value, dict):
            part = _registered(value.get('type'), 'mmlt')
            if 'type' in value and not (_is_network_part(part) if part else _is_bare(value['type'])):
                self.refuse(f'type={value["type"]!r}')
            value = [item for key, item in value.items() if key not in (*_LAYERS, *_INITIALISATION)]
        if isinstance(value, list | tuple):
            for item in value:
                self.check_unbuilt(item)

    def refuse(self, setting: str) -> NoReturn:
        raise MmltError(
            f'{self.source} has {setting[:200]} in its model, which could run code and is refused. If you '
            'trust the file, run it with `mmlt test` and its config.'
        )

    @staticmethod
    def _is_unknown_loss(key: Any, value: Any, scope: str) -> bool:
        is_loss = str(key).startswith('loss') and isinstance(value, dict) and 'type' in value
        return is_loss and _registered(value['type'], scope) is None


def _registered(name: Any, scope: str) -> Any:
    """What a registry's tables hold under ``name``, or None. `Registry.get` would go on to import it."""
    if not isinstance(name, str):
        return None
    prefix, _, bare = name.rpartition('.')
    registries = {'mmlt': MODELS, 'mmdet': ROOT_MODELS.children['mmdet']}
    if (registry := registries.get(prefix or scope)) is None:
        return None
    return registry.module_dict.get(bare) or ROOT_MODELS.module_dict.get(bare)


def _is_bare(name: Any) -> bool:
    return isinstance(name, str) and name.removeprefix('mmlt.').removeprefix('mmdet.').isidentifier()


def _is_library_part(part: Any) -> bool:
    return part.__module__.startswith(_LIBRARIES)


def _is_network_part(part: Any) -> bool:
    return not _is_library_part(part) or part.__module__.startswith(_MMDET_NETWORKS)


@contextmanager
def _no_imports(vetting: _Vetting) -> Iterator[None]:
    """Cut the registries' two ways to import, which a part's own text arguments could still reach."""

    def import_known(module: str) -> Any:
        is_known = module in sys.modules or module.partition('.')[0] in ('mmlt', 'mmdet')
        return import_module(module) if is_known else vetting.refuse(repr(module.partition('.')[0]))

    with patch.multiple(
        'mmengine.registry.registry', import_module=import_known, get_object_from_string=lambda name: None
    ):
        yield


@contextmanager
def _weights_limited_by(source: Path) -> Iterator[None]:
    """Stop a build that outgrows the file. A layer registers its weights before it fills their memory."""
    weights_left, tensors_left = source.stat().st_size + SPARE_WEIGHTS, MAX_TENSORS
    thread = threading.get_ident()

    def count(module: Any, name: str, weights: Tensor) -> None:
        nonlocal weights_left, tensors_left
        if threading.get_ident() != thread:
            return
        weights_left, tensors_left = weights_left - weights.numel(), tensors_left - 1
        if min(weights_left, tensors_left) < 0:
            raise MmltError(f'{source} describes a model far larger than the weights that it holds.')

    with register_module_parameter_registration_hook(count):
        yield
