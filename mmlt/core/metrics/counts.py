"""What is counted in a sequence, and the scores that follow. Counts add up; scores do not."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from mmlt.core.metrics.clear import ClearMatches, clear_terms, match_clear
from mmlt.core.metrics.hota import hota_terms, localisation, match_hota
from mmlt.core.metrics.identity import match_identities
from mmlt.core.metrics.pairs import Pairs, Terms

GROUPS = 'combined', 'head', 'tail'


class Matches(NamedTuple):
    """What each family of metrics matches among ``pairs``."""

    pairs: Pairs
    hota: Pairs
    clear: ClearMatches
    identity: Pairs

    @classmethod
    def of(cls, pairs: Pairs) -> 'Matches':
        """Match boxes to which the ignore rules have been applied."""
        close = pairs.close
        with ThreadPoolExecutor(1) as helper:  # NumPy releases the interpreter while it works.
            hota, identity = helper.submit(match_hota, pairs), helper.submit(match_identities, close)
            clear = match_clear(close)
        return cls(pairs, hota.result(), clear, identity.result())

    def terms(self) -> dict[str, Terms]:
        """The sums that are made of what happens to each true track."""
        tracks = self.pairs.truth.tracks
        kept = tracks.take(self.identity.rows)
        identity = {'IDTP': Terms(kept, np.ones(len(kept), bool))}
        return hota_terms(self.hota) | clear_terms(self.clear, np.bincount(tracks)) | identity


class IdentitySums(NamedTuple):
    """The sums of one class in one sequence, with a row for each of U identities.

    Attributes:
        name: The class.
        keys: (U,) numbers that stand for the same identities whichever tracker is scored.
        sums: (U, ...) arrays.
    """

    name: str
    keys: np.ndarray
    sums: dict[str, np.ndarray]

    @classmethod
    def of(cls, name: str, matches: Matches) -> 'IdentitySums':
        """Share the sums out among the true tracks, and the predicted tracks that never match one."""
        owners = _owners(matches)
        terms = matches.terms() | {'predictions': Terms(owners, np.ones(len(owners)))}
        keys = np.union1d(terms['boxes'].tracks, owners)
        sums = {}
        for key, (tracks, values) in terms.items():
            sums[key] = np.zeros((len(keys), *values.shape[1:]))
            np.add.at(sums[key], keys.searchsorted(tracks), values.astype(float))
        return cls(name, keys, sums)


def _owners(matches: Matches) -> np.ndarray:
    """(M,) the true track that answers for each prediction: its match, or one that its track matched.

    A predicted track without any match is an identity of its own. Its key is negative and follows from its
    first frame, since two trackers give the same false object different ids.
    """
    predicted, clear = matches.pairs.predicted, matches.clear
    tracks, firsts = np.unique(predicted.tracks, return_index=True)
    followed = np.zeros(tracks.max(initial=0) + 1, np.int64)
    followed[tracks] = -1 - predicted.frames[firsts]
    np.maximum.at(followed, predicted.tracks[clear.columns], clear.tracks.astype(np.int64))
    owners = followed[predicted.tracks]
    owners[clear.columns] = clear.tracks
    return owners


@dataclass(frozen=True, eq=False)
class Sums:
    """The sums behind one row of scores.

    Attributes:
        sums: Numbers, and for HOTA arrays with an entry for each IoU threshold.
        identities: The same sums identity by identity, if they were asked for.
    """

    sums: Mapping[str, Any] = field(default_factory=dict)
    identities: tuple[IdentitySums, ...] = ()

    @classmethod
    def of(cls, matches: Matches, identities: tuple[IdentitySums, ...] = ()) -> Self:
        """Count the matches."""
        sums: dict[str, Any] = {key: terms.values.sum(axis=0) for key, terms in matches.terms().items()}
        sums |= {'LocA': localisation(matches.hota), 'predictions': len(matches.pairs.predicted.frames)}
        return cls(sums, identities)

    def __add__(self, other: Self) -> Self:
        return type(self)(_add(self.sums, other.sums), self.identities + other.identities)

    def scores(self) -> dict[str, float | int]:
        """Ratios in percent as floats, then counts as integers. Without true boxes, accuracies are 0."""
        ratios = {key: float(value) for key, value in percentages(self.sums).items()}
        return ratios | {key: int(value) for key, value in totals(self.sums).items()}


def percentages(sums: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The ratios that follow from sums. Each sum may have a further, last axis, as for many resamplings."""
    boxes, predictions, hits, matches = sums['boxes'], sums['predictions'], sums['hits'], sums['TP']
    detection = _ratio(hits, boxes + predictions - hits)
    by_threshold = {
        'HOTA': np.sqrt(detection * _ratio(sums['AssA'], hits)),
        'DetA': detection,
        **{key: _ratio(sums[key], hits) for key in ('AssA', 'AssRe', 'AssPr')},
        'DetRe': _ratio(hits, boxes),
        'DetPr': _ratio(hits, predictions),
    }
    if 'LocA' in sums:  # It is not kept for each identity.
        by_threshold['LocA'] = np.where(hits > 0, _ratio(sums['LocA'], hits), 1)
    ratios = {
        **{key: values.mean(axis=0) for key, values in by_threshold.items()},
        'MOTA': np.where(boxes > 0, _ratio(2 * matches - predictions - sums['IDSW'], boxes), 0),
        'MOTP': _ratio(sums['MOTP'], matches),
        'recall': _ratio(matches, boxes),
        'precision': _ratio(matches, predictions),
        'IDF1': _ratio(2 * sums['IDTP'], boxes + predictions),
        'IDP': _ratio(sums['IDTP'], predictions),
        'IDR': _ratio(sums['IDTP'], boxes),
    }
    return {key: 100 * value for key, value in ratios.items()}


def totals(sums: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The counts that follow from sums, as for `percentages`."""
    return {
        'FP': sums['predictions'] - sums['TP'],
        'FN': sums['boxes'] - sums['TP'],
        'PT': sums['tracks'] - sums['MT'] - sums['ML'],
        **{key: sums[key] for key in ('MT', 'ML', 'IDSW', 'Frag', 'TP', 'IDTP')},
        **{key: sums[key] for key in ('tracks', 'boxes', 'predictions')},
    }


def _ratio(part: Any, whole: Any) -> np.ndarray:
    return part / np.maximum(whole, 1)


def _add(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    return {**first, **second, **{key: first[key] + second[key] for key in first.keys() & second.keys()}}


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

    def group(self, name: str) -> Sums:
        """The sums of one of `GROUPS`."""
        return {'combined': self.total, 'head': self.head, 'tail': self.tail}[name]

    def __add__(self, other: Self) -> Self:
        classes, protocols = _add(self.classes, other.classes), self.protocols | other.protocols
        return type(self)(classes, self.head + other.head, self.tail + other.tail, protocols)

    def __radd__(self, zero: int) -> Self:
        return self
