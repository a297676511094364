import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlt.core.letterbox import FILL, Letterbox

sizes = st.tuples(st.integers(1, 400), st.integers(1, 400))


def test_1080p_in_the_published_input():
    letterbox = Letterbox((1920, 1080), (1088, 608))
    assert (letterbox.scaled_size, letterbox.offset) == ((1081, 608), (3, 0))
    assert letterbox.to_source(np.array([[3, 0, 1084, 608]])) == pytest.approx(np.array([[0, 0, 1920, 1080]]))


def test_native_resolution_pads_right_and_bottom_with_black():
    image = np.random.default_rng(0).integers(1, 256, (45, 70, 3), np.uint8)
    expected = np.pad(image, ((0, 19), (0, 26), (0, 0)))
    assert np.array_equal(Letterbox((70, 45), None).apply(image), expected)


@given(sizes, sizes)
@settings(max_examples=100, derandomize=True, deadline=None)
def test_any_frame_fits_any_input_and_maps_back(source_size, input_size):
    letterbox = Letterbox(source_size, input_size)
    result = letterbox.apply(np.full((*source_size[::-1], 3), 255, np.uint8))
    assert result.shape[1::-1] == letterbox.input_size
    assert all(
        0 <= side - asked < 32 and side % 32 == 0
        for side, asked in zip(letterbox.input_size, input_size, strict=True)
    )

    x, y, width, height = cv2.boundingRect(np.uint8(result[..., 0] == 255))
    shown = np.array([[x, y, x + width, y + height]])
    assert letterbox.to_source(shown)[0] == pytest.approx([0, 0, *source_size])
    assert letterbox.matrix @ [*source_size, 1] == pytest.approx(shown[0, 2:])
    result[letterbox.window] = FILL
    assert (result == FILL).all()


@pytest.mark.parametrize('source_size', [(1920, 1080), (640, 480), (375, 1242)])
@pytest.mark.parametrize('input_size', [(1088, 608), (384, 224), (33, 17)])
def test_scaling_is_opencvs_area_filter(source_size, input_size):
    image = np.random.default_rng(0).integers(0, 256, (*source_size[::-1], 3), np.uint8)
    letterbox = Letterbox(source_size, input_size)
    expected = cv2.resize(image, letterbox.scaled_size, interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(letterbox.apply(image)[letterbox.window], expected).max() <= 1
