import numpy as np
import pytest

from mmlt.longtail.compositing import Cutout, Layer, flatten, in_front, mask_of, runs_of, unhidden


@pytest.mark.parametrize('share', [0, 0.5, 1])
def test_a_layer_paints_what_a_mask_would(share):
    rng = np.random.default_rng(0)
    top, bottom = rng.integers(256, size=(2, 9, 7, 3), dtype=np.uint8)
    mask = rng.random((9, 7)) < share
    expected = np.where(mask[..., None], top, bottom)
    np.testing.assert_array_equal(mask_of(runs_of(mask), (7, 9)), mask)
    np.testing.assert_array_equal(Layer.take(top, runs_of(mask)).paint(np.asfortranarray(bottom)), expected)


def test_flatten_equals_painting_pixel_by_pixel_even_off_the_edges():
    rng = np.random.default_rng(1)
    frame = rng.integers(256, size=(12, 10, 3), dtype=np.uint8)
    stack, expected = [], frame.copy()
    for _ in range(60):
        patch = rng.integers(256, size=(5, 4, 3), dtype=np.uint8)
        cutout, pasted = Cutout(rng.integers(-8, 16, 2), rng.random((5, 4)) < 0.7, patch), rng.random() < 0.7
        stack.append((cutout, pasted))
        for row, column in np.argwhere(cutout.mask):
            x, y = cutout.corner + np.array([column, row])
            if 0 <= x < 10 and 0 <= y < 12:
                expected[y, x] = patch[row, column] if pasted else frame[y, x]
    np.testing.assert_array_equal(flatten(stack, (10, 12)).paint(frame), expected)


def test_only_boxes_with_a_lower_bottom_hide():
    box = np.array([[0.0, 0, 10, 10]])
    others = np.array([[5.0, 5, 20, 11], [0, 0, 10, 9], [0, 0, 10, 10], [30, 0, 40, 50], [-5, -5, 2, 12]])
    assert unhidden(box, others) == pytest.approx([0.75 * 0.8])
    assert in_front(others, box).tolist() == [True, False, False, False, True]
