import pytest

from mmlt.core.association import ASSOCIATORS, build_associator, with_type
from mmlt.core.errors import MmltError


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
