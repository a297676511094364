"""Compiling hot loops with Numba, and keeping the machine code wherever it can be written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba

from mmlt.core.files import cache_dir


def compiled[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """``numba.njit(cache=True)``, except that it also works in a read-only install.

    Numba keeps its cache beside the source or in the home folder, and refuses to define a cached function
    if it can write to neither. mmlt's own cache is tried next, and then the function is compiled anew in
    each process.
    """

    def decorate(function: Function) -> Any:
        with suppress(RuntimeError):
            return numba.njit(cache=True, **options)(function)
        with suppress(RuntimeError), _numba_cache_in(str(cache_dir() / 'numba')):
            return numba.njit(cache=True, **options)(function)
        return numba.njit(**options)(function)

    return decorate


@contextmanager
def _numba_cache_in(folder: str) -> Iterator[None]:
    """Numba reads this setting when a function is defined, so other code never sees the change."""
    config: Any = numba.config
    before, config.CACHE_DIR = config.CACHE_DIR, folder
    try:
        yield
    finally:
        config.CACHE_DIR = before
