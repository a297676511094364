"""``--import``: the only way that a command runs a user's own code, besides a config."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

from mmlt.core.errors import MmltError


def import_user_modules(names: Iterable[str]) -> None:
    """Import each of ``names``: an installed module, one in the current folder, or a ``.py`` file."""
    for name in names:
        is_file = name.endswith('.py')
        module = Path(name).stem if is_file else name
        folder = Path(name).parent.resolve() if is_file else Path.cwd()
        # Last, so that no file there can stand in for a library that mmlt imports later.
        sys.path.append(str(folder))
        try:
            found = importlib.import_module(module).__file__
        except ModuleNotFoundError as error:
            raise MmltError(
                f'--import {name}: {error}. Give a module name or the path of a .py file.'
            ) from None
        if is_file and Path(found or '').resolve() != Path(name).resolve():
            raise MmltError(f'--import {name}: {module} is also the name of {found}. Rename your file.')
