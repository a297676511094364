"""The errors of one or two results in a sequence, and what they cost together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmlt.core.review import CAUSES, ClassErrors, shared_errors

CHANGES = 'fixed', 'broken', 'both'


class Finding(NamedTuple):
    """The errors of one result, in one class of one sequence.

    Attributes:
        result: 0 for the first result, 1 for the second.
        errors: With E events.
        shared: (E,) how much of each event's length the other result has too.
    """

    result: int
    errors: ClassErrors
    shared: np.ndarray

    @property
    def changes(self) -> np.ndarray:
        """(E,) indices into `CHANGES`. An event is in both results if at least half of it is."""
        return np.where(2 * self.shared >= self.errors.events.lengths, CHANGES.index('both'), self.result)

    def costs(self) -> np.ndarray:
        """(C, 4) for each of `CAUSES`: events, boxes, IDF1's errors, and the boxes not shared."""
        events = self.errors.events
        weights = None, events.lengths, events.identity_errors, events.lengths - self.shared
        return np.column_stack([np.bincount(events.causes, w, len(CAUSES)) for w in weights]).astype(np.int64)


def findings_of(results: Sequence[Sequence[ClassErrors]], fps: float) -> list[Finding]:
    """Pair the classes of one or two results on a sequence."""
    if len(results) == 1:
        return [Finding(0, errors, np.zeros(len(errors.events), np.int64)) for errors in results[0]]
    findings = []
    for pair in zip(*results, strict=True):
        shared = shared_errors(pair[0], pair[1], fps)
        findings += [Finding(result, pair[result], shared[result]) for result in (0, 1)]
    return findings
