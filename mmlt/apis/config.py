"""Reads a config, applies the command line to it, and fills in what it leaves to the data."""

import difflib
import inspect
import logging
import math
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack
from unittest.mock import patch

import numpy as np
from mmengine.config import Config, ConfigDict, DictAction
from mmengine.registry import Registry
from mmengine.runner import Runner

from mmlt.core.errors import MmltError
from mmlt.core.formats import ReadOptions
from mmlt.core.letterbox import padded
from mmlt.core.sequence import VideoSequence
from mmlt.core.shipped import SHIPPED_CONFIGS as SHIPPED_CONFIGS
from mmlt.core.shipped import shipped_config
from mmlt.core.urls import is_url
from mmlt.datasets import MOTDataset
from mmlt.datasets.roots import read_roots
from mmlt.datasets.wrappers import USE_MOT_DATASET
from mmlt.registry import DATASETS

logger = logging.getLogger(__name__)

LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')

#: What is read from a config, besides the runner's arguments.
_RUNNER_EXTRAS = (
    'activation_checkpointing',
    'compile',
    'efficient_conv_bn_eval',
    'find_unused_parameters',
    'hold_out',
    'images_per_update',
    'runner_type',
    'sync_bn',
)

#: Besides None, the values with which a reading option leaves a dataset's own setting alone.
_UNSET = {'frame_offset': 0, 'class_map': {}}

#: An automatic input size has at most as many pixels as the papers' 1088x608.
_MAX_AUTO_AREA = 1088 * 608


def load_config(
    path: str | Path,
    data_root: str | Path | None = None,
    options: Iterable[str] = (),
    **reading: Unpack[ReadOptions],
) -> Config:
    """Read a config.

    Example:
        >>> cfg = load_config('fairmot_light', 'data', ['train_cfg.max_epochs=5'])

    Args:
        path: A file, or the name of a shipped config, with or without ``configs/`` and ``.py``.
        data_root: Replaces every dataset's ``data_root``.
        options: Overrides, each ``KEY=VALUE`` in MMEngine's syntax.
        **reading: How every dataset is read; see `find_sequences`.
    """
    file = Path(path).expanduser()
    cfg = _read(file if file.is_file() else shipped_config(str(path)))
    given = {name: value for name, value in reading.items() if value not in (None, _UNSET.get(name))}
    for dataset in datasets_of(cfg):
        if data_root is not None:
            dataset.data_root = str(data_root)
        dataset.update(given)
    for option in options:
        _override(cfg, option)
    return cfg


def _read(path: Path) -> Config:
    def open_text(file: Any, mode: str = 'r', encoding: str | None = None) -> Any:
        return Path(file).open(mode, encoding='utf-8-sig' if mode == 'r' else encoding)

    try:
        # Python takes the byte-order mark that Windows editors write. MMEngine has no setting to do so.
        with patch('mmengine.config.config.open', open_text, create=True):
            return Config.fromfile(path)
    except UnicodeDecodeError:
        raise MmltError(f'{path}, or a config that it inherits, is not UTF-8. Save it as UTF-8.') from None
    except SyntaxError as error:
        raise MmltError(f'{path}, or a config that it inherits, is not valid Python: {error}') from None
    except FileNotFoundError as error:
        raise MmltError(
            f"{path} inherits a file that does not exist ({error}). For one of mmlt's, write 'mmlt::NAME.py'."
        ) from None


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
    value = _parse(text)
    if key == 'model.classes' and value != 'auto':
        value = [str(name) for name in (value if isinstance(value, list | tuple) else [value])]
        for dataset in datasets_of(cfg):
            dataset.classes = value
    cfg.merge_from_dict({key: value})


def _parse(text: str) -> Any:
    """A value in MMEngine's syntax, except that names keep their spaces and URLs their commas."""
    if is_url(text):
        return text
    # MMEngine's parser drops every space. Those within a word travel through it as NULs.
    within_word = r'(?<=[^\s,(\[]) (?=[^\s,)\]])'
    parsed = Namespace()
    DictAction([], 'options')(None, parsed, ['value=' + re.sub(within_word, '\0', text)])
    return _with_spaces(parsed.options['value'])


def _with_spaces(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_spaces, value))
    return value.replace('\0', ' ') if isinstance(value, str) else value


def _paths(settings: Mapping[str, Any], prefix: str = '') -> Iterator[str]:
    for key, value in settings.items():
        yield f'{prefix}{key}'
        if isinstance(value, Mapping):
            yield from _paths(value, f'{prefix}{key}.')


def settings_in(node: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a part of a config, outermost first."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from settings_in(child)


def class_of(settings: Mapping[str, Any], registry: Registry, cfg: Config) -> type | None:
    """The class that the runner would build from ``settings``, if they name one."""
    part = settings.get('type')
    if isinstance(part, str) and (part[:1].isupper() or '.' in part):  # unlike the type of a segmenter
        with registry.switch_scope_and_registry(
            settings.get('_scope_') or cfg.get('default_scope')
        ) as scoped:
            part = scoped.get(part)
    return part if isinstance(part, type) else None


def datasets_of(cfg: Config, loaders: Iterable[str] = LOADERS) -> Iterator[ConfigDict]:
    """The configs of the datasets behind some loaders, out of any wrappers."""
    for name in loaders:
        if loader := cfg.get(name):
            yield from _unwrapped(loader.get('dataset', {}))


def _unwrapped(dataset: ConfigDict) -> Iterator[ConfigDict]:
    members = dataset.get('datasets') or ([dataset.dataset] if 'dataset' in dataset else [])
    if not members:
        yield dataset
    for member in members:
        yield from _unwrapped(member)


def check_datasets(cfg: Config, loaders: Iterable[str]) -> None:
    """Refuse datasets that mmlt's samplers and trackers cannot use, before they fail in less clear ways."""
    for name in filter(cfg.get, loaders):
        outer, members = cfg[name].dataset, list(datasets_of(cfg, [name]))
        if outer is not members[0] and 'roots' in outer:
            raise MmltError(
                f'{name}.dataset, a {outer.type}, inherits settings of its base. Add _delete_=True.'
            )
        if 'association' not in cfg.model:  # not one of mmlt's trackers
            continue
        for member in members:
            found = class_of(member, DATASETS, cfg)
            if found is not None and not issubclass(found, MOTDataset):
                raise MmltError(f'{cfg.model.type} cannot use a {member.type} in {name}. {USE_MOT_DATASET}')
        if name != 'train_dataloader' and outer is not members[0]:
            raise MmltError(f'{name} tracks each video once, so it takes no {outer.type}. {USE_MOT_DATASET}')


def resolve_auto(cfg: Config, trained: Mapping[str, Any] | None = None) -> None:
    """Replace ``'auto'`` in the model's ``classes`` and ``input_size``, in place.

    The commands do this. Call it yourself before you hand such a config to MMEngine's runner.

    Args:
        cfg: The config.
        trained: The model config in a checkpoint, which decides if given. Otherwise the training data does.
    """
    wanted = [key for key in ('classes', 'input_size') if cfg.model.get(key) == 'auto']
    if not wanted:
        return
    with _silence():  # Building the dataset repeats the reader's remarks.
        datasets = datasets_of(cfg, ['train_dataloader'])
        found = trained or _measure([sequence for dataset in datasets for sequence in sequences_of(dataset)])
    for key in wanted:
        cfg.model[key] = found[key]
        logger.info(f'model.{key} = {found[key]}')
    if 'classes' in wanted:
        for dataset in datasets_of(cfg):
            dataset.classes = found['classes']


def sequences_of(dataset: ConfigDict, annotated: bool = True) -> list[VideoSequence]:
    """The sequences that a dataset's config names, without building its transforms."""
    settings = {
        key: dataset[key] for key in ('split', 'classes', *ReadOptions.__annotations__) if key in dataset
    }
    return read_roots(Path(dataset.get('data_root', 'data')), dataset.roots, annotated=annotated, **settings)


def preview_sequences(cfg: Config, loader: str) -> list[VideoSequence]:
    """The sequences that a loader will have, read in silence. There are none if they cannot be read.

    Building the loader repeats any remark or error, and one that is never built must not stop a run.
    """
    datasets = [dataset for dataset in datasets_of(cfg, [loader]) if 'roots' in dataset]
    try:
        with _silence():
            return [s for dataset in datasets for s in sequences_of(dataset, not dataset.get('test_mode'))]
    except MmltError:
        return []


@contextmanager
def _silence() -> Iterator[None]:
    package = logging.getLogger('mmlt')
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def _measure(sequences: list[VideoSequence]) -> dict[str, Any]:
    """All the classes, and the median frame's shape within `_MAX_AUTO_AREA`."""
    sizes = [
        s.size or s.read_frame(s.pictured_frames[0]).shape[1::-1] for s in sequences if len(s.pictured_frames)
    ]
    width, height = np.median(sizes, axis=0)
    scale = min(1.0, math.sqrt(_MAX_AUTO_AREA / (width * height)))
    # Padding rounds up to a multiple of 32, so from 15 less it reaches the nearest one.
    size = padded((max(int(width * scale) - 15, 1), max(int(height * scale) - 15, 1)))
    return {
        'classes': tuple(dict.fromkeys(name for s in sequences for name in s.classes)),
        'input_size': size,
    }
