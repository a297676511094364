"""How much a score owes to the identities or sequences that happen to be in the data: the bootstrap."""

from collections.abc import Mapping, Sequence

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.metrics.counts import Counts, percentages, totals

UNITS = 'identities', 'sequences'
ROUNDS = 2000
_WEIGHTS_AT_ONCE = 2**22


def resample(
    runs: Sequence[Mapping[str, Counts]],
    over: str = 'identities',
    group: str = 'combined',
    rounds: int = ROUNDS,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """Score several runs on the same data, drawn again and again with replacement.

    Each round draws as many units as the data has, and all runs get the same draw. So the spread of a
    difference between runs leaves out what they have in common, such as how hard each identity is.

    Example:
        >>> hota = resample([baseline, ours])['HOTA']
        >>> low, high = interval(hota[1] - hota[0])

    Args:
        runs: For each run, the counts of each sequence, from ``count_sequence(..., by_identity=True)``.
        over: The unit that is drawn, one of `UNITS`. A predicted track that matches no true one is an
            identity too.
        group: ``combined``, ``head`` or ``tail``.
        rounds: How many times to draw.
        seed: Of the draws.

    Returns:
        A (runs, rounds) array for each metric but ``LocA``. All are NaN if only one unit has a true box.
    """
    if over not in UNITS:
        raise MmltError(f'Scores cannot be resampled over {over!r}. Choose from {", ".join(UNITS)}.')
    units_of = _identities if over == 'identities' else _sequences
    tables = [units_of(run, group) for run in runs]
    places = {key: place for place, key in enumerate(sorted({key for keys, _ in tables for key in keys}))}
    random = np.random.default_rng(seed)
    step = max(_WEIGHTS_AT_ONCE // max(len(places), 1), 1)
    samples: list[list[dict[str, np.ndarray]]] = [[] for _ in runs]
    rows = [np.array([places[key] for key in keys], int) for keys, _ in tables]
    for done in range(0, rounds, step):
        weights = _draw(random, len(places), min(step, rounds - done))
        for parts, own, (_, sums) in zip(samples, rows, tables, strict=True):
            own_weights = weights[own]
            drawn = {key: values.T @ own_weights for key, values in sums.items()}
            parts.append(percentages(drawn) | totals(drawn))
    scale = 1 if all(np.count_nonzero(sums['boxes']) > 1 for _, sums in tables) else np.nan
    return {
        metric: scale * np.array([np.concatenate([part[metric] for part in parts]) for parts in samples])
        for metric in samples[0][0]
    }


def interval(samples: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """The range that holds the middle ``level`` of (rounds,) samples.

    Example:
        >>> interval(np.arange(101), level=0.5)
        (25.0, 75.0)
    """
    low, high = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def _draw(random: 'np.random.Generator', units: int, rounds: int) -> np.ndarray:
    """(units, rounds) numbers of times that each unit is drawn in each round."""
    cells = random.integers(0, max(units, 1), (units, rounds)) * rounds + np.arange(rounds)
    return np.bincount(cells.ravel(), minlength=units * rounds).reshape(units, rounds).astype(float)


def _identities(run: Mapping[str, Counts], group: str) -> tuple[list[tuple], dict[str, np.ndarray]]:
    """The key of each of U units, and (U, ...) sums."""
    parts = [(name, part) for name, counts in run.items() for part in counts.group(group).identities]
    if not parts:
        raise ValueError('To resample over identities, count with by_identity=True.')
    keys = [(name, part.name, key) for name, part in parts for key in part.keys.tolist()]
    return keys, {key: np.concatenate([part.sums[key] for _, part in parts]) for key in parts[0][1].sums}


def _sequences(run: Mapping[str, Counts], group: str) -> tuple[list[tuple], dict[str, np.ndarray]]:
    """As `_identities`."""
    parts = {(name,): sums for name, counts in run.items() if (sums := counts.group(group).sums)}
    names = [key for key in next(iter(parts.values())) if key != 'LocA']
    return list(parts), {key: np.array([sums[key] for sums in parts.values()], float) for key in names}
