"""Checkpoints as plain data, so that opening one never runs code.

A checkpoint is a dict with ``state_dict`` and ``meta``. In ``meta``, ``mmlt_format`` is the format version
and ``model`` is the model's config. One written during training also holds what a resume needs.
"""

import json
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.registry import MODELS as ROOT_MODELS
from mmengine.registry import DefaultScope
from mmengine.runner import CheckpointLoader
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.models.mot.base import OnlineTracker
from mmlt.registry import MODELS

FORMAT_VERSION = 1

#: Parts of a model that only training uses.
TRAINING_ONLY = ('reid_head.', 'log_variances')

#: Settings that can change without making stored weights mean something else.
_FREE_SETTINGS = {
    'association',
    'data_preprocessor',
    'heatmap_bias',
    'init_cfg',
    'max_detections',
    'pretrained',
    'reid_head',
    'suppression',
}

#: The parts of mmdet that a checkpoint may name.
_MMDET_PARTS = tuple(f'mmdet.models.{kind}' for kind in ('backbones', 'necks', 'dense_heads', 'losses'))


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Read tensors and plain data, and refuse all else."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise MmltError(
            f'There is no checkpoint at {path}. Training writes epoch_N.pth into its work folder.'
        )
    try:
        checkpoint = torch.load(path, 'cpu', weights_only=True)
    except pickle.UnpicklingError as error:
        raise MmltError(
            f'{path} is not a checkpoint of plain data. It is either damaged or holds Python objects, which '
            'could run code. If you trust it, load it yourself and save only its state dict.'
        ) from error
    except Exception as error:
        raise MmltError(f'{path} is cut short or is not a checkpoint. Copy or download it again.') from error
    if not isinstance(checkpoint, dict):
        raise MmltError(f'{path} holds a {type(checkpoint).__name__}, not a checkpoint.')
    if (version := checkpoint.get('meta', {}).get('mmlt_format', 0)) > FORMAT_VERSION:
        raise MmltError(f'{path} has format {version}; this mmlt reads up to {FORMAT_VERSION}. Upgrade mmlt.')
    return checkpoint


@CheckpointLoader.register_scheme(prefixes='', force=True)
def load_from_local(filename: str, map_location: Any) -> dict[str, Any]:
    """Replaces the runner's own reader of local files, which would unpickle anything."""
    return read_checkpoint(filename)


@CheckpointLoader.register_scheme(prefixes=('http://', 'https://'), force=True)
def load_from_http(filename: str, map_location: Any) -> dict[str, Any]:
    """Likewise for a URL in ``load_from``."""
    return torch.hub.load_state_dict_from_url(filename, map_location='cpu', weights_only=True)


def describe_model(config: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of ``meta`` that make a checkpoint enough to track."""
    return {'mmlt_format': FORMAT_VERSION, 'model': plain(config)}


def plain(value: Any) -> Any:
    """A copy made of built-in containers, numbers, text and tensors."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def model_config(checkpoint: Mapping[str, Any], path: str | Path) -> dict[str, Any]:
    """The config stored in a checkpoint, once it is known to name nothing but network parts."""
    config = checkpoint.get('meta', {}).get('model')
    if config is None or 'state_dict' not in checkpoint:
        raise MmltError(
            f"{path} lacks mmlt's model description or its weights. If it is an official FairMOT, CSTrack or "
            'CTracker checkpoint, run `mmlt convert` on it first.'
        )
    for name in _types(
        {key: part for key, part in config.items() if key not in ('association', 'suppression')}
    ):
        if not _is_network_part(name):
            raise MmltError(
                f'{path} names {name!r}, which is not a part of an mmlt tracker. Run it with `mmlt test` and '
                'its config, or import the module that registers it first.'
            )
    return config


def differences(stored: Any, config: Any, path: str = 'model') -> dict[str, Any]:
    """The stored settings that bear on the weights, where another model config changes them."""
    if not (isinstance(stored, Mapping) and isinstance(config, Mapping)):
        return {} if json.dumps(stored) == json.dumps(plain(config)) else {path: stored}
    keys = sorted({*stored, *config} - _FREE_SETTINGS)
    parts = (differences(stored.get(key), config.get(key), f'{path}.{key}') for key in keys)
    return {name: value for part in parts for name, value in part.items()}


def summarize(keys: list[str]) -> str:
    """The modules that some state-dict keys belong to."""
    modules = list(dict.fromkeys('.'.join(key.split('.')[:2]) for key in keys))
    return ', '.join(modules[:8]) + (', ...' if len(modules) > 8 else '')


def fit_weights(
    model: nn.Module, state: dict[str, Tensor], source: object, optional: tuple[str, ...]
) -> list[str]:
    """Make ``state`` fit ``model``, in place, by taking what is unfit from the model as it stands.

    Args:
        model: Where the weights will go.
        state: The weights.
        source: Where they came from, for the error.
        optional: Prefixes of the keys that may be unfit.

    Returns:
        The keys that were unfit.
    """
    own = model.state_dict()
    unfit = [key for key in own if key not in state or state[key].shape != own[key].shape]
    if 'reid_head.counts' in unfit:  # half a Re-ID head would claim to know no identities
        unfit = [key for key in own if key in unfit or key.startswith('reid_head.')]
    if required := [key for key in unfit if not key.startswith(optional)]:
        raise MmltError(
            f'{source} lacks weights that fit {summarize(required)}. Use a complete checkpoint of this '
            'model; an official one needs `mmlt convert` first.'
        )
    for key in state.keys() - own.keys():
        del state[key]
    state.update({key: own[key] for key in unfit})
    return unfit


def build_model(config: Mapping[str, Any]) -> OnlineTracker:
    """A model with random weights, built outside a runner."""
    with DefaultScope.overwrite_default_scope('mmlt'):
        return MODELS.build(dict(config))


def load_model(path: str | Path, device: str | torch.device | None = None) -> OnlineTracker:
    """The tracker in a checkpoint, ready to run. The device is a GPU by default, if there is one."""
    checkpoint = read_checkpoint(path)
    model = build_model(model_config(checkpoint, path))
    fit_weights(model, checkpoint['state_dict'], path, TRAINING_ONLY)
    model.load_state_dict(checkpoint['state_dict'])
    return model.to(device or ('cuda' if torch.cuda.is_available() else 'cpu')).eval()


def _types(config: Any, scope: str = '') -> Iterator[str]:
    """Every name that a registry would look up, or import, to build a config."""
    if isinstance(config, Mapping):
        scope = f'{config["_scope_"]}.' if '_scope_' in config else scope
        if 'type' in config:
            yield f'{scope}{config["type"]}'
        config = list(config.values())
    if isinstance(config, list | tuple):
        for item in config:
            yield from _types(item, scope)


def _is_network_part(name: str) -> bool:
    # A registry imports any dotted name that it does not know, so look in its tables instead.
    scope, _, bare = name.rpartition('.')
    if scope == 'mmdet' and (part := ROOT_MODELS.children['mmdet'].module_dict.get(bare)):
        return part.__module__.startswith(_MMDET_PARTS)
    return scope in ('', 'mmlt', 'mmdet') and (bare in MODELS.module_dict or bare in ROOT_MODELS.module_dict)
