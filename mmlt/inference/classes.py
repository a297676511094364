"""Tracking only some of a detector's classes."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.structures import Detections
from mmlt.inference.detectors import Detector


def wanted_classes(classes: Sequence[str | int] | str | int | None) -> list[str | int] | None:
    """A user's choice of classes, which may be a single name or number, as a list. None stands for all."""
    if isinstance(classes, str | int | np.integer):
        return [classes]
    return None if classes is None else list(classes) or None


def class_numbers(known: Sequence[str], wanted: Sequence[str | int], model: str) -> list[int]:
    """The indices into ``known`` of ``wanted``, which are names in any letter case, or such indices."""
    numbers = {str(number): number for number in range(len(known))}
    numbers |= {name.casefold(): number for number, name in enumerate(known)}
    numbers |= {name: number for number, name in enumerate(known)}
    found = []
    for name in map(str, wanted):
        number = numbers.get(name, numbers.get(name.casefold()))
        if number is None:
            hint = ''.join(f' Did you mean {near!r}?' for near in difflib.get_close_matches(name, known, 1))
            raise MmltError(f'{model} has no class {name!r}.{hint} Its classes are: {", ".join(known)}.')
        found.append(number)
    return list(dict.fromkeys(found))


class ClassFilter:
    """Keeps the detections of the ``wanted`` classes, or of all for None.

    A detector that lists its classes has them numbered anew, in the order wanted. One whose classes are
    learnt as they turn up keeps its own numbers.
    """

    def __init__(self, detector: Detector, wanted: Sequence[str | int] | None = None) -> None:
        self._detector = detector
        self._wanted = None if wanted is None else {str(name).casefold() for name in wanted}
        self._numbers = None
        if wanted is not None and detector.classes:
            self._numbers = class_numbers(detector.classes, wanted, detector.name)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names that the kept labels index."""
        known = self._detector.classes
        return known if self._numbers is None else tuple(known[number] for number in self._numbers)

    def __call__(self, detections: Detections) -> Detections:
        if self._wanted is None:
            return detections
        labels = self.relabel(detections.labels)
        return replace(detections, labels=labels)[labels >= 0]

    def relabel(self, labels: np.ndarray) -> np.ndarray:
        """The detector's (N,) labels as indices into `classes`, with -1 for those that are not wanted."""
        return labels if self._wanted is None or not len(labels) else self._new_labels(self._wanted)[labels]

    def _new_labels(self, wanted: set[str]) -> np.ndarray:
        """For each of the detector's classes, its label here, or -1."""
        known = self._detector.classes
        labels = np.full(len(known), -1)
        if self._numbers is not None:
            labels[self._numbers] = np.arange(len(self._numbers))
            return labels
        if all(map(str.isdecimal, known)) and not all(map(str.isdecimal, wanted)):
            raise MmltError(
                'The detections do not name their classes. Choose classes by number, or pass class_names.'
            )
        for number, name in enumerate(known):
            if wanted & {str(number), name.casefold()}:
                labels[number] = number
        return labels
