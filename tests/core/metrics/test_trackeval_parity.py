import shutil

import numpy as np
import pytest
import scipy.optimize

from benchmarks import scoring
from mmlt.apis.evaluate import evaluate
from mmlt.core.metrics import identity, solver
from tests.mot_files import write_file, write_sequence

RATIOS = 'HOTA DetA AssA DetRe DetPr AssRe AssPr LocA MOTA MOTP IDF1 IDP IDR CLR_Re CLR_Pr'
COUNTS = 'CLR_TP CLR_FP CLR_FN IDSW MT PT ML Frag IDTP'
OUR_NAMES = {'CLR_Re': 'recall', 'CLR_Pr': 'precision', 'CLR_TP': 'TP', 'CLR_FP': 'FP', 'CLR_FN': 'FN'}


def assert_parity(data, results, benchmark):
    ours = evaluate(data, results, dialect=benchmark)
    for name, groups in scoring.run_trackeval(data, results, benchmark).items():
        theirs = groups['HOTA'] | groups['CLEAR'] | groups['Identity']
        expected = {key: 100 * np.mean(theirs[key]) for key in RATIOS.split()}
        expected |= {key: theirs[key] for key in COUNTS.split()}
        row = ours['combined'] if name == 'COMBINED_SEQ' else ours['sequences'][name]
        assert {key: row[OUR_NAMES.get(key, key)] for key in expected} == pytest.approx(expected, abs=1e-6), (
            name
        )


def random_rows(random, frames, tracks, grid, jitter):
    """Boxes in a tight crowd. On a coarse grid many of them coincide, which makes ties."""
    rows = []
    for id_ in random.permutation(tracks):
        box = np.array([*random.integers(0, 4, 2), *random.integers(4, 7, 2)]) * 10.0
        for frame in range(*np.sort(random.integers(1, frames + 2, 2))):
            box[:2] += random.integers(-1, 2, 2) * grid * (random.random() < 0.3)
            if random.random() < 0.85:
                rows.append([frame, id_, *(box + random.normal(0, jitter, 4))])
    return rows


@pytest.mark.parametrize(
    ('benchmark', 'names'),
    [
        ('MOT15', ['ADL-Rundle-6', 'KITTI-17', 'TUD-Stadtmitte']),
        ('MOT17', ['MOT17-02-SDP', 'MOT17-09-SDP']),
        ('MOT20', ['MOT20-01']),
    ],
)
@pytest.mark.sample('results')
def test_real_results(real_data, benchmark, names, tmp_path):
    """TrackEval is slow, so each benchmark gives a few. test_events.py counts the errors of all of them."""
    for name in names:
        shutil.copytree(real_data / 'labels' / benchmark / 'train' / name, tmp_path / 'data' / name)
        shutil.copy(real_data / 'results' / benchmark / f'{name}.txt', tmp_path / f'{name}.txt')
    assert_parity(tmp_path / 'data', tmp_path, benchmark)


@pytest.mark.parametrize('benchmark', ['MOT15', 'MOT17', 'MOT20'])
@pytest.mark.parametrize('kind', ['jittered', 'on a grid', 'duplicated'])
def test_random_cases(tmp_path, benchmark, kind):
    for seed in range(10):
        random = np.random.default_rng([seed, int(benchmark[3:])])
        shape = dict(frames=25, grid=10, jitter=2 * (kind != 'on a grid'))
        truth = random_rows(random, tracks=random.integers(1, 14), **shape)
        predicted = random_rows(random, tracks=random.integers(0, 14), **shape)
        if kind == 'duplicated':
            predicted += [[frame, id_ + 20 * n, *box] for n in (1, 2) for frame, id_, *box in truth]
            truth += [[frame, id_ + 14, *box] for frame, id_, *box in truth if id_ % 2]
        categories = random.choice([1, 1, 1, 1, 2, 3, 6, 7], 28)
        truth = [[*row, int(random.random() < 0.95), categories[row[1]], 1] for row in truth]
        truth.append([1, 99, 0, 0, 40, 40, 1, 1, 1])
        write_sequence(tmp_path / 'data' / f's{seed}', truth, seqLength=25)
        predicted = [[*predicted[row], 1, -1, -1, -1] for row in random.permutation(len(predicted))]
        write_file(tmp_path / 'results' / f's{seed}.txt', predicted)
    assert_parity(tmp_path / 'data', tmp_path / 'results', benchmark)


@pytest.mark.parametrize('largest_matrix', [identity._LARGEST_MATRIX, 0])
def test_crowd(tmp_path, monkeypatch, largest_matrix):
    monkeypatch.setattr(identity, '_LARGEST_MATRIX', largest_matrix)
    scoring.write_sequence(tmp_path / 'data', tmp_path / 'results', 'crowd', 40, 400, scored=0.8)
    assert_parity(tmp_path / 'data', tmp_path / 'results', 'MOT20')


def test_empty_sides_and_boxes_without_area(tmp_path):
    box = [0, 0, 10, 10]
    cases = {
        'no-truth': ([], [[1, 1, *box]]),
        'no-results': ([[1, 1, *box]], []),
        'apart': ([[1, 1, *box]], [[1, 1, 50, 50, 5, 5], [2, 1, *box]]),
        'flat': ([[1, 1, 0, 0, 0, 10], [1, 2, *box]], [[1, 1, 0, 0, 0, 10], [1, 2, 10, 10, -10, -10]]),
        'exactly-half': ([[1, 1, *box]], [[1, 1, 0, 0, 10, 5]]),
        'negative': ([[1, 1, -30.5, -9, 30, 8]], [[1, 1, -30.2, -9, 30, 8]]),
    }
    for name, (truth, predicted) in cases.items():
        write_sequence(tmp_path / 'data' / name, [[*row, 1, 1, 1] for row in truth], seqLength=2)
        write_file(tmp_path / 'results' / f'{name}.txt', [[*row, 1, -1, -1, -1] for row in predicted])
    assert_parity(tmp_path / 'data', tmp_path / 'results', 'MOT17')


def test_solver_is_scipys():
    costs = np.random.default_rng(0).integers(0, 3, (9, 7))
    assert np.array_equal(solver.linear_sum_assignment(costs), scipy.optimize.linear_sum_assignment(costs))


@pytest.mark.parametrize('jitter', [0, 2])
def test_piled_up_boxes(tmp_path, jitter):
    random = np.random.default_rng(jitter)
    truth, predicted = (
        [
            [frame, id_, *random.normal(50, jitter, 4), 1, 1, 1]
            for frame in (1, 2, 3)
            for id_ in range(1, boxes)
        ]
        for boxes in (90, 100)
    )
    write_sequence(tmp_path / 'data' / 'pile', truth, seqLength=3)
    write_file(tmp_path / 'results' / 'pile.txt', [row for row in predicted if random.random() < 0.9])
    assert_parity(tmp_path / 'data', tmp_path / 'results', 'MOT17')
