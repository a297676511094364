"""The cache: files named after a hash of all that they were made from."""

import hashlib
import json
import math
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock
from tqdm import tqdm

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path, cache_dir
from mmlt.core.ranks import global_rank, world_size

FORMAT_VERSION = 1
_RELEASED_UNPACKED = 'unpacked-v1'
_SPARE_BYTES = 10**9


def key_of(*ingredients: Any) -> str:
    """A hash of arrays, and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in ingredients:
        data = part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part, sort_keys=True).encode()
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()[:32]


def asset_path(kind: str, suffix: str, *ingredients: Any) -> Path:
    """Where the asset made from ``ingredients`` is kept."""
    key = key_of(*ingredients)
    return cache_dir() / f'assets-v{FORMAT_VERSION}/{kind}/{key[:2]}/{key}{suffix}'


def released_entry(source: Path) -> Path | None:
    """The folder into which mmlt 0.1 unpacked a zip or a video, if that is still there and up to date."""
    status = source.stat()
    key = hashlib.sha256(repr((source.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()
    folder = cache_dir() / _RELEASED_UNPACKED / key[:24] / source.name
    return folder if folder.is_dir() else None


def lock(*ingredients: Any) -> FileLock:
    """The lock that processes hold while they make what ``ingredients`` name."""
    return FileLock(asset_path('locks', '.lock', *ingredients))


def check_space(size: float, what: str, remedy: str) -> None:
    """Refuse to begin ``what``, which will add ``size`` bytes to the cache, if that would fill the disk."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache_dir()).free
    if size + min(size, _SPARE_BYTES) > free:
        raise MmltError(
            f'{what} takes about {in_units(size)}, and the disk of {cache_dir()} has {in_units(free)} free. '
            f'Set MMLT_CACHE to a larger disk, make room with `mmlt cache --clear`, or {remedy}.'
        )


def in_units(size: float) -> str:
    """A number of bytes, as in ``1.2 GB``."""
    power = min(int(math.log10(max(size, 1))) // 3, 4)
    return f'{size / 1000**power:.{min(power, 1)}f} {("B", "kB", "MB", "GB", "TB")[power]}'


def folders_by_kind() -> dict[str, list[Path]]:
    """The folders that can be deleted and made again. Nothing else in the cache is ever cleared."""
    root = cache_dir()
    found = [(folder.name, folder) for folder in (root / f'assets-v{FORMAT_VERSION}').glob('*')]
    found += [('unpacked', root / _RELEASED_UNPACKED), ('numba', root / 'numba')]
    kinds: dict[str, list[Path]] = {}
    for kind, folder in sorted(found):
        if folder.is_dir() and kind != 'locks':
            kinds.setdefault(kind, []).append(folder)
    return kinds


def stamp_of(file: Path) -> str:
    """Text that changes whenever the file does."""
    status = file.stat()
    # Archives and copies can give two models of one size the same mtime. Nothing can set the ctime.
    return f'{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}'


def file_digests(folder: Path, files: Iterable[Path]) -> list[str]:
    """Content hashes, which are remembered under ``folder`` until a file's `stamp_of` changes."""
    index = asset_path('digests', '.json', str(folder.resolve()))
    known: dict[str, list[str]] = {}  # each file's stamp and digest
    with suppress(OSError, ValueError):
        known = json.loads(index.read_bytes())
    digests, has_news = [], False
    for file in files:
        stamp = stamp_of(file)
        known_stamp, digest = known.get(str(file), ('', ''))
        if stamp != known_stamp:
            with file.open('rb') as stream:
                digest = hashlib.file_digest(stream, 'sha256').hexdigest()[:32]
            known[str(file)], has_news = [stamp, digest], True
        digests.append(digest)
    if has_news:
        with suppress(OSError):  # A cache that is read-only or full only costs time.
            write(index, json.dumps(known).encode())
    return digests


def write(path: Path, data: bytes) -> None:
    """Store an asset, whole or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def read(path: Path) -> bytes:
    """An asset's bytes."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise MmltError(f'{path} is not in the cache. Run `mmlt prepare CONFIG` first.') from None


def damaged(path: Path) -> MmltError:
    """The error for an asset that cannot be decoded."""
    return MmltError(f'{path} is damaged. Delete it and run `mmlt prepare CONFIG`.')


def write_arrays(path: Path, **arrays: np.ndarray) -> None:
    """Store named arrays."""
    write(path, safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays that `write_arrays` stored."""
    try:
        return safetensors.numpy.load(read(path))
    except safetensors.SafetensorError:
        raise damaged(path) from None


def produce(
    title: str,
    frames: list[int],
    exists: Callable[[int], bool],
    make: Callable[[list[int]], None],
    batch_size: int = 1,
) -> None:
    """Make what is missing for each frame, together with any other ranks, and return when it all exists.

    Frames are dealt into one shard a rank, each behind a file lock. A rank takes its own shard first and
    then the others', so it waits for those at work and stands in for those that are late or dead.

    Args:
        title: Names the work, for the progress bar and the locks.
        frames: The frames that need something.
        exists: Whether a frame is done.
        make: Does a batch of frames.
        batch_size: Frames in a batch.
    """
    rank, shards = global_rank(), world_size()
    for turn in range(shards):
        shard = (rank + turn) % shards
        with lock(title, shard, shards):
            missing = [frame for frame in frames if frame % shards == shard and not exists(frame)]
            quiet = True if rank or not missing else None
            with tqdm(desc=title, total=len(missing), unit='frame', disable=quiet) as bar:
                for start in range(0, len(missing), batch_size):
                    batch = missing[start : start + batch_size]
                    make(batch)
                    bar.update(len(batch))
