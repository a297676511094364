"""Fit the constants of ``fusion`` or of offline refinement to HOTA, and print them.

HOTA has no gradient, and jumps whenever one match changes. So the search is an evolution strategy (Salimans
et al., 2017): it scores one sequence at a time under opposite random changes of all constants, and moves
towards the better of each pair. That climbs a smoothed HOTA, which favours wide optima over lucky ones.
"""

import argparse
from collections.abc import Callable
from functools import cache

import numpy as np
from tqdm import trange

from benchmarks.identity import add_data_arguments
from benchmarks.identity_sets import Sets, hota
from mmlt.core.association import fusion, offline
from mmlt.core.association.replay import SequenceDetections
from mmlt.core.structures import BoxTable

SPREAD = 0.2  # The standard deviation of a change in the log of a constant,
NARROW = {
    'weak_below': 0.06,
    'duplicate_iou': 0.07,
    'match': 0.07,
    'doubtful': 0.06,
}  # unless it is listed here.
STEP = 0.1  # In those deviations.
PULL = 0.006  # Each step also goes this share of the way back to the start, so that idle constants stay put.
PAIRS = 24  # of runs in each step

Run = Callable[[SequenceDetections, tuple], BoxTable]


def run_online(found: SequenceDetections, model: tuple) -> BoxTable:
    associator_type = type('Candidate', (fusion.FusionAssociator,), {'model': model})
    return found.replay(associator_type(fps=found.sequence.fps))


@cache
def _online_tracks(found: SequenceDetections) -> BoxTable:
    return run_online(found, fusion.FusionAssociator.model)


def run_offline(found: SequenceDetections, model: tuple) -> BoxTable:
    return offline.refine(_online_tracks(found), found.sequence.fps, size=found.sequence.size, model=model)


def fit(run: Run, start: tuple, sets: list[list[SequenceDetections]], steps: int) -> tuple:
    """The mean of the later steps' constants. Every set counts alike, and its long sequences count more."""
    rng, sequences = np.random.default_rng(0), [found for part in sets for found in part]
    sizes = [np.array([len(found.sequence.annotations) for found in part]) ** 0.7 for part in sets]
    chances = np.concatenate([size / size.sum() for size in sizes]) / len(sets)
    spreads = np.array([NARROW.get(name, SPREAD) for name in start._fields])

    def model_at(point: np.ndarray) -> tuple:
        return type(start)(*(np.array(start) * np.exp(spreads * point)).tolist())

    point, momentum, square, path = np.zeros(len(start)), 0.0, 0.0, []
    for step in trange(steps, disable=None):
        gradient = np.zeros(len(start))
        for index in rng.choice(len(sequences), PAIRS, p=chances):
            found, change = sequences[index], rng.normal(size=len(start))
            up, down = (hota([found], [run(found, model_at(point + side))]) for side in (change, -change))
            gradient += np.clip(up - down, -5, 5) * change
        momentum = 0.6 * momentum + 0.4 * gradient
        square = 0.9 * square + 0.1 * np.mean(gradient**2)
        point = (1 - PULL) * point + STEP * momentum / np.sqrt(square / (1 - 0.9 ** (step + 1)) + 1e-12)
        path.append(point)
    return model_at(np.mean(path[int(0.6 * steps) :], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks.fit_identity', description=__doc__)
    add_data_arguments(parser)
    parser.add_argument('--offline', action='store_true', help='fit offline refinement instead of fusion')
    parser.add_argument('--steps', type=int, default=200)
    parser.add_argument(
        '--cross-validate',
        action='store_true',
        help='refit on every other sequence and score the rest, both ways; the start has seen them all',
    )
    args = parser.parse_args()
    run, start = (
        (run_offline, offline.Model()) if args.offline else (run_online, fusion.FusionAssociator.model)
    )
    source = Sets(args.data, args.outputs or args.data)
    scored = dict(source.scored())
    # DETR is scored on the second halves, and so fitted on the first.
    sets = [source.mini('detr', 'first-half') if 'DETR' in name else part for name, part in scored.items()]
    names = sorted({found.sequence.name for part in sets for found in part})

    models = {}
    if args.cross_validate:
        for left_out in names[::2], names[1::2]:
            rest = [[found for found in part if found.sequence.name not in left_out] for part in sets]
            models |= dict.fromkeys(left_out, fit(run, start, rest, args.steps))
    else:
        model = fit(run, start, sets, args.steps)
        models = dict.fromkeys(names, model)
        print(*(f'{name}: float = {value:.3g}' for name, value in model._asdict().items()), sep='\n')
    for name, part in scored.items():
        print(f'{name}: {hota(part, [run(found, models[found.sequence.name]) for found in part]):.1f}')


if __name__ == '__main__':
    main()
