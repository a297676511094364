"""Open sets of named parts: detectors, associators, readers and writers."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping

from mmlt.core.errors import MmltError


class Plugins[Part: type](Mapping[str, Part]):
    """Classes by name, which register themselves when their module is imported.

    mmlt's own are found by importing ``locations`` at the first look-up, so adding one takes one new file.
    A name is only ever a key here: unlike MMEngine's registries, this never imports what it is asked for,
    which makes it safe for names that come out of a stored file.

    Args:
        kind: What the parts are called in messages.
        locations: Modules, and packages whose every module is imported. They must be quick to import.
    """

    def __init__(self, kind: str, *locations: str) -> None:
        self._kind = kind
        self._locations = locations
        self._is_discovered = False
        self._parts: dict[str, Part] = {}

    def register(self, name: str) -> Callable[[Part], Part]:
        """A class decorator that registers the class under ``name``, so that every command can use it."""

        def add(part: Part) -> Part:
            earlier = self._parts.get(name, part)
            # The same class may come twice, as when a notebook's cell is run again.
            if _full_name(earlier) != _full_name(part):
                raise MmltError(
                    f'{_full_name(earlier)} and {_full_name(part)} both register the {self._kind} {name!r}. '
                    'Give yours another name.'
                )
            self._parts[name] = part
            return part

        return add

    def named(self, name: object) -> Part:
        """The part of that name, or an error that lists the choices."""
        if not isinstance(name, str) or name not in self:
            raise MmltError(
                f'There is no {self._kind} named {name!r}. Choose from {", ".join(self)}, or pass '
                '--import MODULE to bring your own.'
            )
        return self[name]

    def checked(self, names: Iterable[str]) -> list[str]:
        """The ``names`` as a list, or the error of `named`, which is better had before slow work."""
        names = list(names)
        for name in names:
            self.named(name)
        return names

    def __getitem__(self, name: str) -> Part:
        return self._discovered()[name]

    def __iter__(self) -> Iterator[str]:
        """The names in alphabetical order, with users' own first, so that theirs can claim any input."""
        parts = self._discovered()
        return iter(sorted(parts, key=lambda name: (parts[name].__module__.startswith('mmlt.'), name)))

    def __len__(self) -> int:
        return len(self._discovered())

    def _discovered(self) -> dict[str, Part]:
        if not self._is_discovered:
            for location in self._locations:
                package = importlib.import_module(location)
                for module in pkgutil.iter_modules(getattr(package, '__path__', [])):
                    importlib.import_module(f'{location}.{module.name}')
            self._is_discovered = True
        return self._parts


def _full_name(part: type) -> str:
    return f'{part.__module__}.{part.__qualname__}'
