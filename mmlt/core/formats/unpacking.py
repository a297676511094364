"""Zips and videos, unpacked once into the cache."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from filelock import FileLock
from tqdm import tqdm

from mmlt.core.errors import MmltError
from mmlt.core.files import cache_dir
from mmlt.core.limits import (
    MAX_FILE_BYTES,
    MAX_UNPACKED_BYTES,
    MAX_ZIP_EXPANSION,
    MAX_ZIP_MEMBERS,
    check_limit,
)

FORMAT_VERSION = 1
JPEG_QUALITY = 95


def list_zip(archive: Path) -> list[str]:
    """The paths in a zip, with forward slashes."""
    with _open(archive) as opened:
        return [name.replace('\\', '/') for name in opened.namelist()]


def unpack_zip(archive: Path) -> Path:
    """The cached folder with the files of a zip."""
    return _cached(archive, _extract)


def unpack_video(video: Path) -> Path:
    """The cached folder with the frames of a video, from ``000001.jpg``."""
    return _cached(video, _decode)


def _cached(source: Path, fill: Callable[[Path, Path], None]) -> Path:
    """A folder that appears whole or not at all, and anew when ``source`` changes."""
    status = source.stat()
    key = hashlib.sha256(repr((source.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()
    # It bears the source's name, so that a message about a file in it says where that came from.
    entry = cache_dir() / f'unpacked-v{FORMAT_VERSION}' / key[:24]
    folder = entry / source.name
    if folder.is_dir():
        return folder
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry / 'lock'):
        if not folder.is_dir():
            scratch = entry / 'partial'
            shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
            scratch.mkdir()
            try:
                fill(source, scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _open(archive: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(archive)
    except zipfile.BadZipFile:
        raise MmltError(f'{archive} is not a complete zip file. Export or download it again.') from None


def _extract(archive: Path, folder: Path) -> None:
    with _open(archive) as opened:
        members, remedy = opened.infolist(), 'If you trust it, unpack it yourself and pass the folder.'
        check_limit(len(members), MAX_ZIP_MEMBERS, f'{archive}: the number of files', remedy)
        allowed = min(MAX_UNPACKED_BYTES, max(MAX_FILE_BYTES, MAX_ZIP_EXPANSION * archive.stat().st_size))
        total = sum(member.file_size for member in members)
        check_limit(total, allowed, f'{archive}: the unpacked size in bytes', remedy)
        for member in members:
            path = PureWindowsPath(member.filename)  # Takes either kind of slash.
            if path.anchor or '..' in path.parts:
                raise MmltError(f'{archive}: {member.filename!r} points outside the zip. Export it again.')
            member.filename = member.filename.replace('\\', '/')
        try:
            opened.extractall(folder, tqdm(members, f'Unpacking {archive.name}', delay=1, disable=None))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise MmltError(f'{archive} cannot be unpacked ({error}). Export or download it again.') from None


def _decode(video: Path, folder: Path) -> None:
    import cv2

    from mmlt.core.video import open_source

    frames = tqdm(open_source(video), f'Unpacking {video.name}', unit='frame', delay=1, disable=None)
    for number, image in enumerate(frames, 1):
        _, encoded = cv2.imencode('.jpg', image, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
        (folder / f'{number:06}.jpg').write_bytes(encoded.tobytes())
