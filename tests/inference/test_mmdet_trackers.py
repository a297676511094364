import pytest

from mmlt.core.association import build_associator
from mmlt.core.errors import MmltError
from tests.walkers import box, found, ids_over

NAMES = pytest.mark.parametrize('name', ['mmdet.ByteTracker', 'mmdet.OCSORTTracker'])


@NAMES
def test_tracks_have_ids_from_one_and_keep_their_class(name):
    associator = build_associator({'type': name}, 30)
    for _ in range(2):
        for step in range(6):
            pair = found(box(2 * step), box(2 * step + 1), labels=[0, 1])
            tracks = associator.update(pair[::-1] if step % 2 else pair)
            assert dict(zip(tracks.ids, tracks.labels, strict=True)) == {1: 0, 2: 1}
        associator.reset()


@NAMES
@pytest.mark.parametrize(('gap', 'last'), [(6, [1]), (7, [2])])
def test_empty_frames_age_tracks(name, gap, last):
    frames = [found(box(0))] * 5 + [found()] * gap + [found(box(0))]
    assert ids_over(build_associator({'type': name, 'max_lost': 0.2}, 30), frames)[-1] == last


@NAMES
def test_thresholds_reach_the_tracker(name):
    frames = [found(box(0), scores=0.25)] * 3
    assert ids_over(build_associator({'type': name}, 30), frames)[-1] == []
    lenient = {'type': name, 'score_threshold': 0.2, 'birth_margin': 0, 'min_iou': 0.1}
    assert ids_over(build_associator(lenient, 30), frames) == [[1]] * 3


@pytest.mark.parametrize(
    'settings',
    [
        {'type': 'mmdet.ResNet'},
        {'type': 'mmdet.ByteTracker', 'motion': {'type': 'mmdet.KalmanFilter'}},
        {'type': 'mmdet.ByteTracker', 'min_iou': {'type': 'mmdet.KalmanFilter'}},
    ],
)
def test_settings_cannot_build_anything_else(settings):
    with pytest.raises(MmltError):
        build_associator(settings, 30)
