"""Class names: renaming them, and matching a model's to the data's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from mmlt.core.sequence import VideoSequence


def renamed(names: Iterable[str], class_map: Mapping[str, str]) -> tuple[str, ...]:
    """The ``names`` in their order, with those that ``class_map`` lists replaced."""
    return tuple(class_map.get(name, name) for name in names)


def with_class_map(sequence: VideoSequence, class_map: Mapping[str, str]) -> VideoSequence:
    """The sequence with its classes renamed. Those that get one name become one class."""
    if not class_map:
        return sequence
    class_map = {str(old): str(new) for old, new in class_map.items()}
    dialect = sequence.dialect
    scored = renamed((name for name in dialect.classes if name not in dialect.unscored), class_map)
    unscored = tuple(name for name in renamed(dialect.unscored, class_map) if name not in scored)
    dialect = replace(dialect, classes=renamed(dialect.classes, class_map), unscored=unscored)
    names = renamed(sequence.classes, class_map)
    sequence = replace(sequence, dialect=dialect, classes=names, class_map=class_map)
    return sequence.with_classes(dict.fromkeys(names))
