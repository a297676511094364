import lap
import numpy as np
import pytest

from mmlt.core.assignment import assign


def solve(gains, listed):
    rows, columns = (np.ascontiguousarray(axis) for axis in listed.nonzero())
    chosen = assign(rows, columns, gains[listed], gains.shape)
    return rows[chosen], columns[chosen]


@pytest.mark.parametrize('decimals', [1, 12], ids=['ties', 'no ties'])
def test_total_gain_equals_lapjv_with_a_cost_limit(decimals):
    rng = np.random.default_rng(decimals)
    for _ in range(500):
        shape = rng.integers(1, 25, 2)
        gains = (rng.random(shape) - 0.8 * rng.random()).round(decimals)
        listed = rng.random(shape) < rng.random()
        rows, columns = solve(gains, listed)
        _, partner, _ = lap.lapjv(np.where(listed, 1 - gains, 9), extend_cost=True, cost_limit=1)
        assert gains[rows, columns].sum() == pytest.approx(gains[partner >= 0, partner[partner >= 0]].sum())
        assert len(set(rows)) == len(set(columns)) == len(rows)
        assert (gains[rows, columns] > 0).all()


def test_one_good_match_beats_two_poor_ones():
    gains = np.array([[0.5, 0.1], [0.1, 0.0]])
    assert np.array(solve(gains, gains > 0)).tolist() == [[0], [0]]


def test_nothing_to_match():
    assert not len(solve(np.empty((3, 0)), np.empty((3, 0), bool))[0])
