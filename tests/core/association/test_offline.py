from dataclasses import replace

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
        piece(2, range(30, 50), y=400),
        piece(2, range(5, 50)),
        piece(2, range(300, 320)),
    ],
    ids=['class', 'place', 'same frames', 'much later'],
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


def with_looks(rows, who, noise=0.05):
    """``who`` gives the true object of each row."""
    looks = np.eye(16)[who] + np.random.default_rng(0).normal(0, noise, (len(rows), 16))
    return replace(rows, embeddings=(looks / np.linalg.norm(looks, axis=1, keepdims=True)).astype(np.float16))


def test_two_tracks_that_swapped_objects_are_swapped_back():
    # Two walkers meet at frame 50 and turn back, while their tracks go straight on.
    right, left = piece(1, range(100)), piece(2, range(100), speed=-3)
    left.boxes[:, ::2] += 300
    rows = table(right, left)
    result = refine(with_looks(rows, (rows.ids + (rows.frames > 50)) % 2), fps=30)
    assert len(result) == 200
    assert result[result.ids == 1].boxes[-1, 0] == pytest.approx(3)
    assert refine(rows, fps=30).at(99).boxes[0, 0] == pytest.approx(297), 'without looks they stay'


def test_a_track_is_cut_where_its_looks_change():
    rows = table(piece(1, range(100)), piece(2, range(100), y=400))
    result = refine(with_looks(rows, np.where(rows.ids == 2, 2, rows.frames >= 43)), fps=30)
    assert np.bincount(result.ids).tolist() == [0, 43, 100, 57]


@pytest.mark.parametrize(('look', 'ids'), [(1, {1, 2}), (3, {1, 2, 3})])
def test_looks_link_across_half_a_minute_and_any_distance(look, ids):
    rows = table(
        piece(1, range(60)), piece(2, range(1000), speed=0, y=400), piece(3, range(940, 1000), y=700)
    )
    result = refine(with_looks(rows, np.where(rows.ids == 3, look, rows.ids)), fps=30)
    assert (set(result.ids), len(result)) == (ids, len(rows))


def test_useless_embeddings_change_nothing():
    rows = table(*(piece(k, [*range(40), *range(45, 100)], y=30 * k) for k in range(1, 5)))
    plain = refine(rows, fps=30)
    for noise in 0, 100:
        np.testing.assert_array_equal(refine(with_looks(rows, 0 * rows.ids, noise), fps=30).ids, plain.ids)


@pytest.mark.parametrize('size', [None, (640, 360)])
def test_time_out_of_view_is_not_filled(size):
    rows = piece(1, [*range(30), *range(60, 90)])
    rows.boxes[:] = [box(600 - 8 * (abs(frame - 44.5) - 15.5)) for frame in rows.frames]
    assert refine(rows, fps=30, size=size).frames.tolist() == rows.frames.tolist()


def test_only_tracked_frames_are_filled():
    result = refine(piece(1, [0, 5, 10, 25, 30]), fps=30, stride=5)
    assert result.frames.tolist() == list(range(0, 31, 5))
    np.testing.assert_allclose(result.boxes, piece(1, result.frames).boxes, atol=1e-9)


def test_smoothing_keeps_steady_motion_at_uneven_times():
    times = np.random.default_rng(0).uniform(0.01, 0.06, 100).cumsum()
    rows = piece(1, range(100))
    rows.boxes[:] = [box(100 * time) for time in times]
    np.testing.assert_allclose(refine(rows, fps=30, times=times).boxes, rows.boxes, atol=1e-9)


def test_restless_objects_are_hardly_smoothed():
    rows = piece(1, range(200))
    rows.boxes[:, 1] += 30 * np.sin(rows.frames / 3)
    assert np.abs(refine(rows, fps=30).boxes - rows.boxes).max() < 1


def test_a_track_takes_its_commonest_class():
    rows = piece(1, range(10))
    rows.labels[:3] = 4
    assert refine(rows, fps=30).labels.tolist() == [0] * 10


def test_a_doubtful_flash_is_dropped_but_a_doubtful_object_that_lasts_is_kept():
    others = [piece(k, range(300), y=200 * k) for k in (1, 2, 3)]
    rows = table(*others, piece(4, range(50, 54), y=900, score=0.6), piece(5, range(150), y=1200, score=0.6))
    assert set(refine(rows, fps=30).ids) == {1, 2, 3, 5}


@pytest.mark.parametrize('scores', [(0, 1), (-1, -1), (85, 90), (-0.3, 0.2)])
def test_any_scale_of_scores_keeps_its_tracks(scores):
    rows = table(piece(1, range(150), score=scores[0]), piece(2, range(150), y=400, score=scores[1]))
    np.testing.assert_array_equal(refine(rows, fps=30).scores, rows.scores)


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('seed', range(20))
def test_no_id_is_twice_in_a_frame_whatever_goes_in(seed):
    rng = np.random.default_rng(seed)
    pieces = []
    for track in range(1, rng.integers(2, 15)):
        frames = rng.integers(0, 60) + np.unique(rng.integers(0, 40, rng.integers(1, 40)))
        pieces.append(
            piece(track, frames, rng.normal(0, 2), rng.uniform(0, 100), rng.integers(2), rng.random())
        )
    rows = table(*pieces)
    rows = with_looks(rows, rng.integers(0, 3, 15)[rows.ids], rng.choice([0, 0.2])) if seed % 2 else rows
    result = refine(rows, fps=rng.choice([0.1, 5, 30, 90_000]))
    assert len(set(zip(result.frames, result.ids, strict=True))) == len(result) > 0
    assert np.isfinite(result.boxes).all()


@pytest.mark.filterwarnings('error')
def test_timestamps_that_stand_still_give_way_to_the_frame_rate():
    rows = piece(1, [*range(20), *range(25, 40)])
    result = refine(rows, fps=30, times=rows.frames // 3 / 10)
    np.testing.assert_allclose(result.boxes, piece(1, range(40)).boxes, atol=1e-9)
