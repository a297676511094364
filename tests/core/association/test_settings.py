import numpy as np
import pytest

from mmlt.core.association import ASSOCIATORS, build_associator, search_space, with_type
from mmlt.core.errors import MmltError
from tests.walkers import box, found, ids_over


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        ({'type': 'sort'}, 'Choose from chained, fusion, jde'),
        ({'type': ['jde']}, 'no association named'),
        ({'threshold': 0.3}, 'It has score_threshold'),
        ({'min_iou': 40}, 'from 0 to 1'),
        ({'type': 'jde', 'score_threshold': None}, 'must be a number'),
        ({'max_lost': float('inf')}, 'max_lost must be a number'),
        ({'max_lost': '1'}, 'max_lost must be a number'),
        ({'camera': 1}, 'True or False'),
        ({'type': 'chained', 'retention': 2.5}, 'whole number'),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(MmltError, match=message):
        build_associator(settings, 30)


def test_a_frame_rate_of_zero_is_refused():
    with pytest.raises(MmltError, match='frame rate'):
        build_associator({}, 0)


def test_switching_type_keeps_what_describes_the_detector():
    published = {'type': 'jde', 'score_threshold': 0.4, 'min_area': 100, 'confirm_first_frame': False}
    assert with_type(published, 'jde') == with_type(published, None) == published
    assert with_type(published, 'fusion') == {'type': 'fusion', 'score_threshold': 0.4, 'min_area': 100}


@pytest.mark.parametrize('name', ASSOCIATORS)
def test_every_searched_value_is_a_valid_setting(name):
    for key, values in ASSOCIATORS[name].search_space.items():
        assert [getattr(build_associator({'type': name, key: v}, 30), key) for v in values] == list(values)


@pytest.mark.parametrize('scores', [np.linspace(1, 99), np.linspace(-0.5, 4), np.linspace(0.1, 1) ** 0.05])
def test_searched_thresholds_are_spread_over_the_scores(scores):
    thresholds = search_space(build_associator({}, 30), scores)['score_threshold']
    np.testing.assert_allclose(
        [np.mean(scores < value) for value in thresholds], np.arange(1, 10) / 10, atol=0.03
    )


def test_the_settings_of_the_first_release_mean_much_the_same():
    stored = dict(score_threshold=0.55, low_score=0.15, min_iou=0.13, weak_iou=0.58, reach=2.0, agility=0.33)
    stored |= dict(appearance_weight=1.1, momentum=0.95, max_lost=2.0, max_hidden=0.5, camera=True)
    frames = [
        found(box(t), box(300), scores=[0.6 if t < 5 else 0.3, 0.5], embeddings=np.eye(2)) for t in range(9)
    ]
    assert ids_over(build_associator(stored, 30), frames) == [[1]] * 9
