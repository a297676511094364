"""Kinds of scene in which each object must keep one id, with the defaults."""

import numpy as np
import pytest

from mmlt.core.association import build_associator
from tests.walkers import box, found


def follow(scene, fps=30, times=None, **settings):
    """Track frames that each hold ``(detections, truth)``, and return the ids given to each object."""
    associator, given = build_associator(settings, fps), {}
    for frame, (detections, truth) in enumerate(scene):
        tracks = associator.update(detections, None, None if times is None else times[frame])
        seen = tracks[tracks.scores != 0]
        for track_box, track_id in zip(seen.boxes, seen.ids.tolist(), strict=True):
            nearest = np.abs(detections.boxes - track_box).sum(axis=1).argmin()
            given.setdefault(truth[nearest], set()).add(track_id)
    return given


def assert_one_id_each(given, objects):
    assert [len(ids) for ids in given.values()] == [1] * objects
    assert len(set.union(*given.values())) == objects


def movers(starts, velocities, frames, size, rng, field=None):
    """Objects in steady motion, which bounce off the sides of ``field``."""
    places, velocities = np.array(starts, float), np.array(velocities, float)
    for _ in range(frames):
        boxes = np.hstack([places, places + size]) + rng.normal(0, 0.02, (len(places), 4)) * np.tile(size, 2)
        yield found(*boxes, scores=rng.uniform(0.75, 0.95, len(places))), range(len(places))
        if field is not None:
            velocities[(places + velocities < 0) | (places + velocities > field)] *= -1
        places += velocities


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize(('size', 'speed'), [(12, 18), (8, 30), (6, 45), (30, 50)])
def test_small_objects_that_outrun_their_own_size(size, speed, rng):
    starts = [[200 + 400 * column, 200 + 500 * row] for column in range(4) for row in range(2)]
    angles = rng.uniform(0, 2 * np.pi, 8)
    velocities = speed * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_one_id_each(follow(movers(starts, velocities, 60, (size, size), rng)), 8)


def test_a_ball_that_bounces(rng):
    assert_one_id_each(follow(movers([[50, 50]], [[31, 17]], 200, (10, 10), rng, field=(640, 360))), 1)


@pytest.mark.parametrize('step', [0, 10, 30, 60])
@pytest.mark.parametrize('is_stated', [True, False], ids=['by frame rate', 'by timestamps'])
def test_one_frame_every_five_seconds(step, is_stated, rng):
    starts, velocities = [[0, 0], [1800, 200], [300, 400]], [[step, 0], [-step, 0], [step / 2, step / 4]]
    scene = list(movers(starts, velocities, 20, (40, 100), rng))
    scene[9] = scene[9][0][1:], [1, 2]
    given = follow(scene, fps=0.2) if is_stated else follow(scene, times=5.0 * np.arange(20))
    assert_one_id_each(given, 3)


@pytest.mark.parametrize('speed', [5, 25, 60])
@pytest.mark.parametrize('direction', [(1, 0), (0, 1)], ids=['across', 'down'])
def test_parked_cars_beside_traffic(speed, direction, rng):
    along, across = np.array(direction), np.array(direction[::-1])
    starts = [250 * k * along + 100 * lane * across for lane in (0, 1) for k in range(5)]
    starts += [100 * k * along + 250 * across for k in range(3)]
    velocities = [speed * along] * 10 + [(0, 0)] * 3
    assert_one_id_each(follow(movers(starts, velocities, 60, (80, 50), rng)), 13)


def test_parked_cars_when_the_lights_turn_green():
    def frame(t):
        travel = 0.6 * max(t - 30, 0) ** 2
        cars = [box(150 * k + travel, 0, 80, 50) for k in range(8)] + [
            box(90 * k, 90, 80, 50) for k in range(3)
        ]
        return found(*cars), range(11)

    assert_one_id_each(follow(map(frame, range(70))), 11)


@pytest.mark.parametrize('score', [0.6, 0.9])
@pytest.mark.parametrize('stride', [3, 10])
def test_a_detector_that_skips_frames(stride, score):
    def frame(t):
        walkers = [box(2 * t), box(900 - 3 * t)][: 1 + (t > 30)] if t % stride == 0 else []
        return found(*walkers, scores=score), range(2)

    assert_one_id_each(follow(map(frame, range(1, 100))), 2)


def test_motion_follows_the_timestamps_of_uneven_frames(rng):
    times = np.cumsum([1 / 30] * 15 + list(rng.choice([1 / 30, 0.3], 30)))
    scene = [(found(*(box(200 * time + 60 * k) for k in range(3))), range(3)) for time in times]
    assert_one_id_each(follow(scene, times=times), 3)


@pytest.mark.parametrize(('pause', 'ids'), [(0.9, {1}), (1.2, {1, 2})])
def test_time_limits_follow_the_timestamps(pause, ids):
    times = np.arange(40) / 30 + pause * (np.arange(40) >= 30)
    assert follow([(found(box(0)), [0])] * 40, times=times, max_lost=1) == {0: ids}


@pytest.mark.parametrize(
    ('others', 'away', 'back_at'), [(2, 30, 1240), (2, 150, 1240), (2, 60, 0), (0, 30, 1240)]
)
@pytest.mark.parametrize('noise', [0, 0.02])
def test_an_object_that_leaves_is_known_by_its_looks(others, away, back_at, noise, rng):
    def frame(t):
        returned = t - 30 - away
        x = 1000 + 8 * t if t < 30 else back_at + (-8 if back_at else 8) * returned
        truth = [*range(1, 1 + others), *([0] if t < 30 or returned >= 0 else [])]
        looks = np.eye(64)[truth] + rng.normal(0, noise, (len(truth), 64))
        return found(*(box(300 * k if k else x) for k in truth), embeddings=looks), truth

    assert_one_id_each(follow(map(frame, range(60 + away))), 1 + others)


def test_a_stranger_does_not_inherit_the_id_of_one_who_left():
    def frame(t):
        truth = [0, 1] + ([2] if t < 30 else [3] if t >= 40 else [])
        return found(*(box(300 * min(k, 2)) for k in truth), embeddings=np.eye(4)[truth]), truth

    assert_one_id_each(follow(map(frame, range(60))), 4)


def test_a_class_that_flickers_is_one_track_of_the_commoner_class(rng):
    associator, labels = build_associator({}, 30), [0] * 3 + list(rng.random(57) < 0.3)
    results = [
        associator.update(found(box(4 * t, 300, 120, 70), labels=label)) for t, label in enumerate(labels)
    ]
    assert [tracks.ids.tolist() for tracks in results] == [[1]] * 60
    assert {tracks.labels[0] for tracks in results[20:]} == {0}


def test_an_object_detected_as_two_classes_at_once_gets_one_box(rng):
    associator = build_associator({}, 30)
    for t in range(60):
        boxes = box(4 * t, 300, 120, 70) + rng.normal(0, 0.7, (2, 4))
        assert associator.update(
            found(*boxes, scores=rng.uniform(0.6, 0.9, 2), labels=[0, 1])
        ).ids.tolist() == [1]
