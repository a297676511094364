"""Where mmlt keeps what it derives, and how it writes a file that must never be seen half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_dir() -> Path:
    """``$MMLT_CACHE``, or the user's cache folder."""
    from platformdirs import user_cache_path  # Every command imports this module, and few use the cache.

    return Path(os.environ.get('MMLT_CACHE') or user_cache_path('mmlt'))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f'.partial-{os.urandom(16).hex()}{path.suffix}')
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
