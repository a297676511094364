import cv2
import numpy as np
import pytest

from mmlt.core.camera import common_shift, estimate_motion, is_moving, thumbnail
from mmlt.core.formats import find_sequences

SIZE = (961, 541)
NOTHING = np.empty((0, 4))


def texture(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, (30, 50, 3), np.uint8), SIZE)


def motion(before, after, objects=NOTHING):
    return estimate_motion(thumbnail(before, SIZE), thumbnail(after, SIZE), objects)


@pytest.mark.parametrize('resolution', [SIZE, (480, 272)])
def test_motion_is_in_source_pixels_at_any_resolution(resolution):
    truth = cv2.getRotationMatrix2D((480, 270), 1.0, 1.02) + np.array([[0, 0, 14], [0, 0, -6]])
    frames = texture(0), cv2.warpAffine(texture(0), truth, SIZE, borderMode=cv2.BORDER_REFLECT)
    matrix = motion(*(cv2.resize(frame, resolution) for frame in frames))
    corners = np.array([[0, 0, 1], [*SIZE, 1]]).T
    np.testing.assert_allclose(matrix @ corners, truth @ corners, atol=1)


def test_a_large_moving_object_is_not_the_camera():
    before, after = texture(0), texture(0)
    after[:, 9:650] = before[:, :641]
    assert motion(before, after)[0, 2] > 5
    assert abs(motion(before, after, np.array([[0.0, 0, 660, 541]]))[0, 2]) < 1


def test_no_motion_is_told_from_a_cut_a_blank_or_a_speck():
    blank, speck = np.zeros_like(texture(0)), thumbnail(np.zeros((1, 1), np.uint8), (1, 1))
    assert motion(texture(0), texture(1)) is None
    assert motion(blank, blank) is None
    assert estimate_motion(speck, speck, NOTHING) is None


def test_common_shift_needs_many_objects_that_agree():
    scatter = np.random.default_rng(0).normal(0, 1, (20, 2))
    np.testing.assert_allclose(common_shift(scatter + np.array([12, -8])), (12, -8), atol=1)
    assert np.abs(common_shift(10 * (scatter - np.median(scatter, axis=0)) + 1)).max() < 0.5
    assert not common_shift(scatter[:3] + 12).any()


def test_real_cameras_get_their_published_labels(real_data):
    moving = {sequence.name for sequence in find_sequences(real_data / 'mini') if is_moving(sequence)}
    assert moving == {'ETH-Sunnyday', 'MOT17-11-SDP'}
