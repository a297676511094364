"""Reads a config, applies the command line to it, and fills in what it leaves to the data."""

import difflib
import inspect
import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config, ConfigDict, DictAction
from mmengine.runner import Runner

import mmlt
from mmlt.core.errors import MmltError
from mmlt.core.letterbox import padded
from mmlt.core.sequence import VideoSequence
from mmlt.datasets.roots import read_roots

logger = logging.getLogger(__name__)

SHIPPED_CONFIGS = Path(mmlt.__file__).parent / '.mim' / 'configs'
LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')

#: What the runner reads from a config, besides its arguments.
_RUNNER_EXTRAS = (
    'activation_checkpointing',
    'compile',
    'efficient_conv_bn_eval',
    'find_unused_parameters',
    'sync_bn',
)

#: An automatic input size has at most as many pixels as the papers' 1088x608.
_MAX_AUTO_AREA = 1088 * 608


def load_config(path: str | Path, data_root: str | Path | None = None, options: Iterable[str] = ()) -> Config:
    """Read a config.

    Args:
        path: A file, or the name of a shipped config, with or without ``configs/`` and ``.py``.
        data_root: Replaces every dataset's ``data_root``.
        options: Overrides, each ``KEY=VALUE`` in MMEngine's syntax.
    """
    cfg = Config.fromfile(_locate(Path(path)))
    if data_root is not None:
        for dataset in datasets_of(cfg):
            dataset.data_root = str(data_root)
    for option in options:
        _override(cfg, option)
    return cfg


def _override(cfg: Config, option: str) -> None:
    key, equals, text = option.partition('=')
    if not equals:
        raise MmltError(f'--cfg-options takes KEY=VALUE, such as train_cfg.max_epochs=5, not {option!r}.')
    known = [*cfg, *inspect.signature(Runner).parameters, *_RUNNER_EXTRAS]
    if (first := key.partition('.')[0]) not in known:
        nested = [path for path in _paths(cfg.to_dict()) if path.endswith(f'.{key}')]
        hint = ''.join(
            f' Did you mean {match}?' for match in nested[:1] or difflib.get_close_matches(first, known, 1)
        )
        raise MmltError(f'--cfg-options: nothing reads {first}.{hint}')
    # MMEngine's parser drops spaces, which names and paths need.
    value = _with_spaces(DictAction._parse_iterable(re.sub(r'(?<=[^\s,(\[]) (?=[^\s,)\]])', '\0', text)))
    if key == 'model.classes' and value != 'auto':
        value = [str(name) for name in (value if isinstance(value, list | tuple) else [value])]
        for dataset in datasets_of(cfg):
            dataset.classes = value
    cfg.merge_from_dict({key: value})


def _with_spaces(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_spaces, value))
    return value.replace('\0', ' ') if isinstance(value, str) else value


def _paths(settings: Mapping[str, Any], prefix: str = '') -> Iterator[str]:
    for key, value in settings.items():
        yield f'{prefix}{key}'
        if isinstance(value, Mapping):
            yield from _paths(value, f'{prefix}{key}.')


def datasets_of(cfg: Config, loaders: Iterable[str] = LOADERS) -> Iterator[ConfigDict]:
    """The configs of the datasets behind some loaders, out of any wrappers."""
    for name in loaders:
        if node := cfg.get(name):
            while 'dataset' in node:
                node = node.dataset
            yield node


def resolve_auto(cfg: Config, trained: Mapping[str, Any] | None = None) -> None:
    """Replace ``'auto'`` in the model's ``classes`` and ``input_size``, in place.

    Args:
        cfg: The config.
        trained: The model config in a checkpoint, which decides if given. Otherwise the training data does.
    """
    wanted = [key for key in ('classes', 'input_size') if cfg.model.get(key) == 'auto']
    if not wanted:
        return
    found = trained or _measure(sequences_of(next(datasets_of(cfg))))
    for key in wanted:
        cfg.model[key] = found[key]
        logger.info(f'model.{key} = {found[key]}')
    if 'classes' in wanted:
        for dataset in datasets_of(cfg):
            dataset.classes = found['classes']


def sequences_of(dataset: ConfigDict) -> list[VideoSequence]:
    """The annotated sequences that a dataset's config names, without building its transforms."""
    settings = {
        key: dataset[key] for key in ('split', 'classes', 'dialect', 'frame_offset') if key in dataset
    }
    return read_roots(Path(dataset.data_root), dataset.roots, annotated=True, **settings)


def _measure(sequences: list[VideoSequence]) -> dict[str, Any]:
    sequences[0].image_path(sequences[0].frames[0])  # says what to do if there are no images
    width, height = np.median([sequence.size for sequence in sequences if sequence.size], axis=0)
    scale = min(1.0, math.sqrt(_MAX_AUTO_AREA / (width * height)))
    nearest = [max(int(side * scale) - 15, 1) for side in (width, height)]
    return {'classes': sequences[0].classes, 'input_size': padded((nearest[0], nearest[1]))}


def _locate(path: Path) -> Path:
    shipped = SHIPPED_CONFIGS.joinpath(*path.parts[path.parts[:1] == ('configs',) :])
    for candidate in (path, shipped, shipped.with_name(f'{shipped.name}.py')):
        if candidate.is_file():
            return candidate
    raise MmltError(
        f'There is no config {path}. Give a file, or the name of one in {SHIPPED_CONFIGS.resolve()}.'
    )
