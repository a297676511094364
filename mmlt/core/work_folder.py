"""The folder that a training run writes to: its checkpoints, and the lock that keeps other runs out."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.urls import is_url, public_url

logger = logging.getLogger(__name__)

LOCK_NAME = '.training.lock'

#: ``epoch_3.pth`` and ``iter_500.pth``, and either after ``best_<metric>_``.
_CHECKPOINT = re.compile(r'(?P<best>best_.+_)?(?:epoch|iter)_(?P<step>\d+)\.pth')


def resolve_checkpoint(path: str | Path) -> Path:
    """The model file that a user means.

    Args:
        path: A file; a work folder, which gives its best checkpoint or else its newest; or a pattern such as
            ``runs/mine/best_*.pth`` that the shell has not expanded, which gives the newest match.

    Example:
        >>> resolve_checkpoint('runs/mine')
        PosixPath('runs/mine/best_mot_HOTA_epoch_25.pth')
    """
    given = Path(path).expanduser()
    if given.is_file():
        return given
    if is_url(path):
        raise MmltError(f'The checkpoint is a URL, at {public_url(str(path))}. Download it first.')
    if given.is_dir():
        found = best_checkpoint(given) or newest_checkpoint(given)
    else:
        found = _expand(given) if '*' in given.name else None
    if found is None:
        raise MmltError(
            f'There is no checkpoint at {given}. Training writes epoch_N.pth into its work folder.'
        )
    logger.info(f'Using {found}.')
    return found


def checkpoints_in(folder: Path) -> dict[Path, int]:
    """The checkpoints that training has written in a folder, each with its epoch or iteration."""
    names = {path: _CHECKPOINT.fullmatch(path.name) for path in folder.glob('*.pth')}
    return {path: int(name['step']) for path, name in names.items() if name}


def newest_checkpoint(folder: Path) -> Path | None:
    """The resumable checkpoint that is furthest along, wherever the folder has been moved."""
    return _furthest(path for path in checkpoints_in(folder) if not path.name.startswith('best_'))


def best_checkpoint(folder: Path) -> Path | None:
    """The checkpoint that scored best in validation, if the run was validated."""
    return _furthest(path for path in checkpoints_in(folder) if path.name.startswith('best_'))


@contextmanager
def training_in(folder: Path) -> Iterator[None]:
    """Keep other training runs out of ``folder``. The system frees the lock if this process is killed."""
    from filelock import FileLock, Timeout  # slow to import, and tracking has no need of it

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK_NAME, blocking=False).acquire()
    except Timeout:
        raise MmltError(
            f'Another run is training in {folder}. Wait for it, or give this one its own --work-dir.'
        ) from None
    with held:
        yield


def _expand(pattern: Path) -> Path | None:
    matches = {path for path in pattern.parent.glob(pattern.name) if path.is_file()}
    if len(matches) == 1:
        return matches.pop()
    if matches:
        if not matches <= checkpoints_in(pattern.parent).keys():
            raise MmltError(f'{pattern} matches {len(matches)} files. Name one of them.')
        return _furthest(matches)
    if pattern.name.startswith('best_') and (newest := newest_checkpoint(pattern.parent)):
        logger.warning(
            f'{pattern.parent} has no best checkpoint, since its run had no frames to choose one by.'
        )
        return newest
    return None


def _furthest(checkpoints: Iterable[Path]) -> Path | None:
    return max(checkpoints, key=lambda path: (int(path.stem.rpartition('_')[2]), path.name), default=None)
