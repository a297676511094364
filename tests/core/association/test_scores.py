"""``fusion`` on every scale of scores, with no threshold and with one."""

import numpy as np
import pytest

from mmlt.core.association import build_associator
from tests.walkers import box, found, ids_over


def logit(p):
    return np.log(p / (1 - p))


SCALES = {
    'probabilities': lambda p: p,
    'timid': lambda p: 0.4 * p,
    'crowded near 1': lambda p: p ** (1 / 20),
    'percent': lambda p: 100 * p,
    'bytes': lambda p: 255 * p,
    'margins': lambda p: 4.5 * p**2 - 0.5,
    'log odds': lambda p: 3 + 3 * logit(p),
}


def street(scale, walkers=3, clutter=6, frames=60, seed=0):
    """Walkers that a YOLO would score 0.8 to 0.95, among boxes at random that it would score up to 0.3."""
    rng = np.random.default_rng(seed)
    for t in range(frames):
        boxes = [box(2 * t + 200 * k) for k in range(walkers)]
        boxes += [box(*rng.uniform((0, 250), (1240, 620))) for _ in range(clutter)]
        weak = 0.3 * rng.random(clutter) ** (8 if scale is SCALES['crowded near 1'] else 1)
        yield found(*boxes, scores=scale(np.r_[rng.uniform(0.8, 0.95, walkers), weak]))


@pytest.mark.parametrize('name', SCALES)
def test_any_scale_gives_the_walkers_and_no_clutter(name):
    associator, frames = build_associator({}, 30), list(street(SCALES[name]))
    results = [associator.update(frame) for frame in frames]
    assert {tuple(tracks.ids) for tracks in results[5:]} == {(1, 2, 3)}
    np.testing.assert_array_equal(results[-1].scores, frames[-1].scores[:3])
    assert frames[-1].scores[3:].max() < associator.start_score < frames[-1].scores[:3].min()


@pytest.mark.parametrize('name', SCALES)
@pytest.mark.parametrize(('threshold', 'ids'), [(0.5, [1, 2, 3]), (0.96, [])])
def test_a_threshold_is_on_the_detectors_own_scale(name, threshold, ids):
    associator = build_associator({'score_threshold': SCALES[name](threshold)}, 30)
    assert ids_over(associator, street(SCALES[name]))[-1] == ids


@pytest.mark.parametrize('scores', [[-1, -1], [0, 0], [1, 1], [0, 1], [1, 0.7], [0.999, 0.6], [90, 90]])
def test_clean_boxes_are_all_tracked_whatever_they_score(scores):
    frames = [found(box(t), box(200 + t), scores=scores) for t in range(10)]
    assert ids_over(build_associator({}, 30), frames) == [[1, 2]] * 10


@pytest.mark.parametrize('seed', range(3))
def test_nothing_but_clutter_gives_no_tracks(seed):
    frames = street(SCALES['probabilities'], walkers=0, clutter=10, frames=300, seed=seed)
    assert not any(ids_over(build_associator({}, 30), frames))


def test_what_a_detector_may_drop_changes_nothing():
    for settings in {}, {'score_threshold': 0.15}, {'low_score': 0.3}:
        whole, cut = build_associator(settings, 30), build_associator(settings, 30)
        for frame in street(SCALES['probabilities']):
            kept = frame[frame.scores > cut.min_score]
            np.testing.assert_array_equal(whole.update(frame).boxes, cut.update(kept).boxes)


@pytest.mark.parametrize('least', [0.6, 0.8, 0.9])
def test_scores_that_are_spread_up_to_1_are_no_crowd(least):
    rng, frames = np.random.default_rng(0), list(street(SCALES['probabilities']))
    for frame in frames:
        frame.scores[:3] = rng.uniform(least, 1, 3)
    assert ids_over(build_associator({}, 30), frames)[5:] == [[1, 2, 3]] * 55


def test_a_heap_of_middling_scores_does_not_turn_the_scale_over():
    scores = [0.99, 0.15, *np.linspace(0.5, 0.58, 30)]
    associator = build_associator({}, 30)
    for _ in range(20):
        tracks = associator.update(found(*(box(100 * k) for k in range(32)), scores=scores))
    assert 0.99 in tracks.scores and 0.15 not in tracks.scores
