"""Takes the weights out of any file that ``torch.save`` wrote, without running any of it.

The official trainers save whole models and NumPy values, which torch loads only by calling what the file
names. Here every name, torch's own too, gives a `_Record` that merely keeps its arguments. Tensors and
modules are then read off those records.
"""

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import check_archive

_MAX_MODULES = 100_000
_DTYPES = {
    'BFloat16Storage': torch.bfloat16,
    'BoolStorage': torch.bool,
    'ByteStorage': torch.uint8,
    'CharStorage': torch.int8,
    'DoubleStorage': torch.float64,
    'FloatStorage': torch.float32,
    'HalfStorage': torch.float16,
    'IntStorage': torch.int32,
    'LongStorage': torch.int64,
    'ShortStorage': torch.int16,
}


class _Record:
    """Stands in for any class or function, and for what it would have made."""

    name: ClassVar[str] = ''
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __call__(self, *arguments: Any) -> '_Record':
        return _Record()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """The items of a dict's subclass are of no use here."""

    def extend(self, items: Any) -> None:
        """Nor are those of a list's."""


class _Storage(NamedTuple):
    key: str
    dtype: torch.dtype


class _InertUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, encoding='latin1')
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ('collections', 'OrderedDict'):
            return OrderedDict
        return type('Record', (_Record,), {'name': name})

    def persistent_load(self, saved: tuple[Any, ...]) -> Any:
        if saved[0] == 'module':  # The old format keeps each class of layer here, with its source code.
            return saved[1]
        _, kind, key, *_ = saved
        self.dtypes[key] = _DTYPES[kind.name]
        return _Storage(key, self.dtypes[key])


def read_weights(path: Path) -> dict[str, Tensor]:
    """The state dict in a file, whether it is saved as one or as a model, alone or in a trainer's dict."""
    if not path.is_file():
        raise MmltError(f'There is no checkpoint at {path}.')
    check_archive(path)
    try:
        saved, storages = _read_zip(path) if zipfile.is_zipfile(path) else _read_legacy(path)
        if isinstance(saved, dict):
            saved = saved.get('state_dict') or saved.get('model') or saved
        entries = saved.items() if isinstance(saved, dict) else _entries_of(saved)
        tensors = {str(key): _tensor(value, storages) for key, value in entries}
    except Exception as error:
        raise MmltError(f'{path} is cut short or is not a checkpoint. Copy or download it again.') from error
    return {key: tensor for key, tensor in tensors.items() if tensor is not None}


def _read_zip(path: Path) -> tuple[Any, dict[str, bytearray]]:
    """The format since torch 1.6: ``<name>/data.pkl``, and a file for each storage in ``<name>/data/``."""
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].partition('/')[0]
        unpickler = _InertUnpickler(io.BytesIO(archive.read(f'{folder}/data.pkl')))
        saved = unpickler.load()
        return saved, {key: bytearray(archive.read(f'{folder}/data/{key}')) for key in unpickler.dtypes}


def _read_legacy(path: Path) -> tuple[Any, dict[str, bytearray]]:
    """The format before: five pickles, and then each storage's length and contents."""
    file = io.BytesIO(path.read_bytes())
    for _ in 'magic number', 'protocol', 'platform':
        _InertUnpickler(file).load()
    unpickler = _InertUnpickler(file)
    saved = unpickler.load()
    storages = {}
    for key in _InertUnpickler(file).load():
        length = int.from_bytes(file.read(8), 'little')
        storages[key] = bytearray(file.read(length * unpickler.dtypes[key].itemsize))
    return saved, storages


def _entries_of(model: _Record) -> Iterator[tuple[str, Any]]:
    """What ``state_dict()`` would list."""
    for prefix, attributes in islice(_modules(model, ''), _MAX_MODULES):
        for name, value in (attributes['_parameters'] | attributes['_buffers']).items():
            yield f'{prefix}{name}', value


def _modules(module: _Record, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    yield prefix, module.state
    for name, child in module.state['_modules'].items():
        if child is not None:
            yield from _modules(child, f'{prefix}{name}.')


def _tensor(value: Any, storages: dict[str, bytearray]) -> Tensor | None:
    """The tensor or parameter that a record describes, if it does."""
    name = value.name if isinstance(value, _Record) else ''
    if name == 'Parameter' or name.startswith('_rebuild_parameter'):
        return _tensor(value.arguments[0], storages)
    if name not in ('_rebuild_tensor', '_rebuild_tensor_v2'):
        return None
    storage, offset, shape, strides = value.arguments[:4]
    data = storages[storage.key]
    flat = torch.frombuffer(data, dtype=storage.dtype) if data else torch.empty(0, dtype=storage.dtype)
    tensor = flat.as_strided(shape, strides, offset)
    return tensor if tensor.numel() <= len(flat) else None  # A stride of 0 could claim any size.
