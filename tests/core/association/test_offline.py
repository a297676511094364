import numpy as np
import pytest

from mmlt.core.association.offline import refine
from mmlt.core.structures import BoxTable
from tests.walkers import box


def piece(track, frames, speed=3, y=100, label=0, score=0.9):
    frames = np.array(frames, np.int64)
    boxes = np.array([box(speed * frame, y) for frame in frames], float).reshape(-1, 4)
    ones = np.ones(len(frames), np.int64)
    return BoxTable(frames, track * ones, boxes, score * ones, label * ones)


def table(*pieces):
    rows = BoxTable.concatenate(pieces)
    return rows[rows.frames.argsort(kind='stable')]


def test_a_track_broken_twice_becomes_one_steady_walk():
    result = refine(table(piece(9, range(20)), piece(2, range(40, 60)), piece(5, range(70, 90))), fps=30)
    assert result.frames.tolist() == list(range(90))
    assert set(result.ids) == {9}
    np.testing.assert_allclose(result.boxes, piece(9, range(90)).boxes, atol=1e-9)
    assert result.scores[[19, 20, 39, 40]].tolist() == [0.9, 0, 0, 0.9]


@pytest.mark.parametrize(
    'other',
    [
        piece(2, range(30, 50), label=1),
        piece(2, range(30, 50), y=300),
        piece(2, range(19, 50)),
        piece(2, range(300, 320)),
    ],
    ids=['class', 'place', 'same frame', 'much later'],
)
def test_strangers_stay_apart(other):
    result = refine(table(piece(1, range(20)), other), fps=30)
    assert np.bincount(result.ids).tolist() == [0, 20, len(other)]


def test_only_the_better_of_two_successors_is_linked():
    rows = table(piece(1, range(20)), piece(2, range(25, 45), y=115), piece(3, range(25, 45)))
    assert np.bincount(refine(rows, fps=30).ids).tolist() == [0, 45, 20]


@pytest.mark.parametrize(('gap', 'filled'), [(10, 10), (11, 0), (2_000_000_000, 0)])
def test_only_gaps_up_to_the_limit_are_filled(gap, filled):
    assert len(refine(piece(2_000_000_000, [0, gap + 1]), fps=10, max_gap=1)) == 2 + filled


def test_predicted_rows_give_way_to_interpolation():
    rows = table(piece(1, [0, 4]), piece(1, [1, 2], y=500, score=0))
    np.testing.assert_allclose(refine(rows, fps=30).boxes, piece(1, range(5)).boxes)


def test_smoothing_lessens_jitter():
    truth, noisy = piece(1, range(200)), piece(1, range(200))
    noisy.boxes[:] += np.random.default_rng(0).normal(0, 2, (200, 4))
    assert (refine(noisy, fps=30).boxes - truth.boxes).std() < 1


@pytest.mark.parametrize('frames', [[], [4]])
def test_tiny_tables(frames):
    assert refine(piece(1, frames), fps=30).frames.tolist() == frames
