import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as oracle

from mmlt.datasets.transforms import PhotometricJitter, RandomSquareCrop, photometric


def frame(boxes):
    """A black frame of 300x200 with white boxes."""
    image, rows = np.zeros((200, 300, 3), np.uint8), np.arange(len(boxes))
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = 255
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return dict(img=image, gt_bboxes=boxes, gt_bboxes_labels=rows, gt_instances_ids=rows, gt_visibility=rows)


def noise():
    return np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


@pytest.mark.parametrize('seed', range(20))
def test_boxes_follow_the_pixels_and_both_frames_share_the_draw(seed):
    np.random.seed(seed)
    boxes = [[120, 60, 160, 140], [0, 0, 30, 30]]
    first = RandomSquareCrop(size=64, expand=0)({**frame(boxes), 'partner': frame(boxes)})
    assert first['img'].shape == (64, 64, 3)
    assert np.array_equal(first['img'], first['partner']['img'])
    assert np.array_equal(first['gt_bboxes'], first['partner']['gt_bboxes'])
    assert len(first['gt_bboxes']) == len(first['gt_instances_ids']) > 0
    for box in first['gt_bboxes']:
        left, top, right, bottom = inside = box.clip(0, 64).round().astype(int)
        assert np.prod(inside[2:] - inside[:2]) > 0.17 * np.prod(box[2:] - box[:2])
        assert first['img'][top + 1 : bottom - 1, left + 1 : right - 1].min() > 200


def test_kept_boxes_are_unclipped_and_the_others_lose_their_identities():
    np.random.seed(0)
    result = RandomSquareCrop(size=50, side=(0.5, 0.5), expand=0)(frame([[0, 0, 1, 1], [50, 0, 250, 200]]))
    assert result['gt_instances_ids'].tolist() == [1]
    assert result['gt_bboxes'][0, 2:] - result['gt_bboxes'][0, :2] == pytest.approx([100, 100])


def test_without_a_box_in_each_frame_the_whole_frames_are_used():
    result = RandomSquareCrop(size=150, expand=0, flip=1)({**frame([[0, 0, 100, 50]]), 'partner': frame([])})
    assert result['gt_bboxes'].tolist() == [[100, 0, 150, 25]]
    assert result['img'][0, 149].tolist() == [255] * 3
    assert result['img'][149, 0].tolist() == [104, 116, 124]


@pytest.mark.parametrize('side', [0.3, 0.8])
def test_any_crop_of_a_large_enough_frame_fills_the_size(side):
    crop = RandomSquareCrop(size=256, side=(side, side), expand=0, min_inside=0)
    assert crop(frame([[0, 0, 300, 200]]))['img'][2:-2, 2:-2].min() == 255


def test_a_small_frame_is_enlarged_to_half_the_size():
    result = RandomSquareCrop(size=512, side=(1, 1), expand=0)(frame([[100, 0, 200, 200]]))
    assert result['gt_bboxes'][0, 1::2] == pytest.approx([0, 256])


def test_expansion_shrinks_by_up_to_three():
    np.random.seed(0)
    crop = RandomSquareCrop(size=60, side=(1, 1), expand=1)
    heights = [np.ptp(crop(frame([[100, 0, 200, 200]]))['gt_bboxes'][0, 1::2]) for _ in range(50)]
    assert 20 <= min(heights) < 23 and 50 < max(heights) <= 60


@pytest.mark.parametrize('sign', [-1, 1])
@pytest.mark.parametrize('name', ['brightness', 'contrast', 'saturation', 'hue'])
def test_each_colour_change_is_torchvisions(name, sign):
    change, factor = (18 * sign, 18 * sign / 256) if name == 'hue' else (0.4 * sign, 1 + 0.4 * sign)
    rgb = torch.from_numpy(noise()).permute(2, 0, 1).flip(0)
    expected = getattr(oracle, f'adjust_{name}')(rgb, factor).flip(0).permute(1, 2, 0).numpy()
    assert np.abs(getattr(photometric, f'_{name}')(noise(), change) - expected.astype(int)).mean() < 1


def test_both_frames_get_the_same_colours():
    np.random.seed(0)
    result = PhotometricJitter(probability=1)({'img': noise(), 'partner': {'img': noise()}})
    assert np.array_equal(result['img'], result['partner']['img'])
    assert not np.array_equal(result['img'], noise())
