"""What is counted in a sequence, and the scores that follow. Counts add up; scores do not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mmlt.core.metrics.clear import count_clear
from mmlt.core.metrics.hota import count_hota
from mmlt.core.metrics.identity import count_identity
from mmlt.core.metrics.pairs import Pairs


def _add(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    return {**first, **second, **{key: first[key] + second[key] for key in first.keys() & second.keys()}}


@dataclass(frozen=True, eq=False)
class Sums:
    """The sums behind one row of scores."""

    sums: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        """Count boxes to which the ignore rules have been applied."""
        close = pairs.close
        sizes = {'boxes': len(pairs.truth.frames), 'predictions': len(pairs.predicted.frames)}
        return cls(sizes | count_hota(pairs) | count_clear(close) | count_identity(close))

    def __add__(self, other: Self) -> Self:
        return type(self)(_add(self.sums, other.sums))

    def scores(self) -> dict[str, float | int]:
        """Ratios in percent as floats, then counts as integers. Without true boxes, accuracies are 0."""
        sums = self.sums
        boxes, predictions, hits, matches = sums['boxes'], sums['predictions'], sums['hits'], sums['TP']
        detection = _ratio(hits, boxes + predictions - hits)
        ratios = {
            'HOTA': np.sqrt(detection * _ratio(sums['AssA'], hits)),
            'DetA': detection,
            **{key: _ratio(sums[key], hits) for key in ('AssA', 'AssRe', 'AssPr')},
            'DetRe': _ratio(hits, boxes),
            'DetPr': _ratio(hits, predictions),
            'LocA': np.where(hits > 0, _ratio(sums['LocA'], hits), 1),
            'MOTA': (2 * matches - predictions - sums['IDSW']) / boxes if boxes else 0,
            'MOTP': _ratio(sums['MOTP'], matches),
            'recall': _ratio(matches, boxes),
            'precision': _ratio(matches, predictions),
            'IDF1': _ratio(2 * sums['IDTP'], boxes + predictions),
            'IDP': _ratio(sums['IDTP'], predictions),
            'IDR': _ratio(sums['IDTP'], boxes),
        }
        counts = {
            'FP': predictions - matches,
            'FN': boxes - matches,
            'PT': sums['tracks'] - sums['MT'] - sums['ML'],
            **{key: sums[key] for key in ('MT', 'ML', 'IDSW', 'Frag', 'TP', 'IDTP')},
            **{key: sums[key] for key in ('tracks', 'boxes', 'predictions')},
        }
        percents = {key: 100 * float(np.mean(value)) for key, value in ratios.items()}
        return percents | {key: int(value) for key, value in counts.items()}


def _ratio(part: Any, whole: Any) -> np.ndarray:
    return part / np.maximum(whole, 1)


@dataclass(frozen=True, eq=False)
class Counts:
    """The sums of one or more sequences. ``+`` and `sum` join them.

    Attributes:
        classes: The sums of each scored class.
        head: The long tracks of all classes.
        tail: The other tracks.
        protocols: The dialect and the head threshold that each sequence was counted with.
    """

    classes: Mapping[str, Sums] = field(default_factory=dict)
    head: Sums = Sums()
    tail: Sums = Sums()
    protocols: frozenset[tuple[str, int]] = frozenset()

    @property
    def total(self) -> Sums:
        """All classes together, so that each box weighs the same."""
        return sum(self.classes.values(), Sums())

    def __add__(self, other: Self) -> Self:
        classes, protocols = _add(self.classes, other.classes), self.protocols | other.protocols
        return type(self)(classes, self.head + other.head, self.tail + other.tail, protocols)

    def __radd__(self, zero: int) -> Self:
        return self
