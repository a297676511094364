import numpy as np
import pytest

from mmlt.core import boxes
from mmlt.core.errors import MmltError


def random_boxes(rng, count, field=100):
    corners = rng.integers(0, field, (count, 2))
    return np.hstack([corners, corners + rng.integers(-2, 40, (count, 2))]).astype(float)


def test_iou_equals_torchvision():
    import torch
    from torchvision.ops import box_iou

    rng = np.random.default_rng(0)
    first, second = (b[boxes.area(b) > 0] for b in (random_boxes(rng, 40), random_boxes(rng, 30)))
    np.testing.assert_allclose(boxes.iou(first, second), box_iou(torch.tensor(first), torch.tensor(second)))


@pytest.mark.parametrize(('count', 'other', 'field'), [(0, 5, 9), (5, 0, 9), (60, 50, 300), (60, 50, 5)])
def test_overlaps_are_the_non_zero_ious(count, other, field):
    rng = np.random.default_rng(1)
    first, second = random_boxes(rng, count, field), random_boxes(rng, other, field).astype(np.float32)
    rows, columns, values = boxes.overlaps(first, second)
    dense = np.zeros((count, other))
    dense[rows, columns] = values
    np.testing.assert_allclose(dense, boxes.iou(first, second))
    assert len(rows) == np.count_nonzero(dense)
    assert (np.diff(rows) >= 0).all()


def test_a_heap_of_boxes_is_refused():
    heap = np.tile([0.0, 0, 10, 10], (1500, 1))
    with pytest.raises(MmltError, match='overlapping boxes'):
        boxes.overlaps(heap, heap)


def test_centres_and_back():
    corners = np.array([[10.0, 20, 30, 80]])
    assert boxes.to_centres(corners).tolist() == [[20, 50, 20, 60]]
    assert boxes.to_corners(boxes.to_centres(corners)).tolist() == corners.tolist()
