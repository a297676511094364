import math

import pytest
import torch

from mmlt.core.errors import MmltError
from mmlt.models.heads.chained_targets import assign_pairs
from mmlt.models.heads.ctracker import CTrackerHead, decode_boxes, encode_boxes
from mmlt.models.heads.pyramid import centres_and_sizes, corners
from tests.anchor_trackers import targets

SHAPES = [(12, 8), (6, 4), (3, 2), (2, 1), (1, 1)]


def span(start, stop):
    return [start, 0, stop, 10]


def assign(anchors, first, second, batch=1):
    return assign_pairs(torch.tensor(anchors, dtype=torch.float32), first, second, batch, 0.4, 0.5)


def test_classification_thresholds():
    # IoUs of 1, 0.5, 0.45, 0.39 and 0.
    anchors = [span(0, 100), span(0, 50), span(0, 45), span(0, 39), span(200, 300)]
    wanted = assign(anchors, targets([span(0, 100)]), targets([]))
    assert wanted.positive.tolist() == [[True, True, False, False, False]]
    assert wanted.counted.tolist() == [[True, True, False, True, True]]


def test_a_box_claims_its_best_anchor_and_the_later_wins():
    first = targets([span(0, 90), span(0, 10), span(500, 510)], labels=[0, 1, 2])
    wanted = assign([span(200, 300), span(0, 100)], first, targets([]))
    assert wanted.positive.tolist() == [[False, True]]
    assert wanted.labels[0, 1] == 1


@pytest.mark.parametrize(
    ('overlap', 'next_overlap', 'identity', 'label'),
    [
        (60, 60, 7, 1),
        (60, 45, 7, 1),
        (45, 60, 7, 1),
        (60, 60, 8, 0),
        (60, 30, 7, 0),
        (30, 60, 7, 0),
        (45, 45, 7, None),
        (60, 60, -1, None),
    ],
)
def test_verification_labels(overlap, next_overlap, identity, label):
    boxes = (
        span(0, overlap),
        span(0, next_overlap),
    )  # also anchors, which the boxes claim instead of the first
    wanted = assign([span(0, 100), *boxes], targets(boxes[:1], [7]), targets(boxes[1:], [identity]))
    assert (wanted.same[0, 0], wanted.verified[0, 0]) == (label == 1, label is not None)


def test_the_second_box_is_the_same_identitys_in_the_same_pair():
    anchors = [span(0, 10), span(20, 30), span(40, 50)]
    first = targets([*anchors, anchors[0]], [5, 6, -1, 6], images=[0, 0, 0, 1])
    second = targets([anchors[0], span(90, 99), anchors[2], span(1, 11)], [9, 5, -1, 6], images=[0, 0, 0, 1])
    wanted = assign(anchors, first, second, batch=3)
    assert wanted.present[..., 1].tolist() == [[True, False, False], [True, False, False], [False] * 3]
    assert wanted.boxes[:2, 0].tolist() == [[anchors[0], span(90, 99)], [anchors[0], span(1, 11)]]
    assert not wanted.counted[2].any() and not wanted.verified[2].any()


def test_anchors_and_coding_are_mmdets():
    from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder

    grid = AnchorGenerator([8, 16, 32, 64, 128], [2.9], [1], [38, 86, 112, 156, 328], center_offset=0)
    expected = grid.grid_priors(SHAPES, device='cpu')
    expected = torch.cat([boxes + (4 << level) for level, boxes in enumerate(expected)])
    anchors = CTrackerHead(1, 4, 4).anchors(torch.arange(len(expected)), [torch.empty(s) for s in SHAPES])
    torch.testing.assert_close(corners(*anchors), expected)

    boxes = expected.flip(0) + 3
    deltas = encode_boxes(boxes, *centres_and_sizes(expected))
    torch.testing.assert_close(
        deltas, DeltaXYWHBBoxCoder(target_stds=(0.1, 0.1, 0.2, 0.2)).encode(expected, boxes)
    )
    torch.testing.assert_close(decode_boxes(deltas, *anchors), boxes, atol=1e-3, rtol=0)


def test_losses_of_an_untrained_head():
    # Two pairs, each with three anchors of 10x10 in a row. The second pair is empty.
    head = CTrackerHead(1, 4, 4, strides=[10], scales=[10], aspect=1)
    maps = [torch.randn(2, 4, 1, 3)]
    losses = head.loss(maps, maps, targets([span(0, 10), span(21, 31)]), targets([span(0.05, 10.05)]))
    hit, miss = -0.25 * 0.99**2 * math.log(0.01), -0.75 * 0.01**2 * math.log(0.99)
    assert losses['loss_class'].item() == pytest.approx((2 * hit + miss) / 2 / 2)
    assert losses['loss_verification'].item() == pytest.approx((hit + 2 * miss) / 1 / 2)
    # Deltas of 1 and 0.05, on either side of beta = 1/9.
    assert losses['loss_box'].item() == pytest.approx((1 - 1 / 18 + 4.5 * 0.05**2) / (2 * 8) / 2)


@pytest.mark.parametrize(
    ('attention', 'gate', 'trained'),
    [('joint', 1e-4, [True, True]), ('object', 0.01, [True, False]), ('none', 1, [False, False])],
)
def test_attention_scales_the_regression_and_passes_its_gradient_on(attention, gate, trained):
    torch.manual_seed(0)
    head, maps = CTrackerHead(2, 4, 4, attention=attention), [torch.randn(1, 4, 3, 3)]
    head.regression.output.weight.data.normal_()
    deltas = head(maps, maps)['deltas']
    expected = head.regression(gate * torch.cat(maps * 2, 1)).flatten(2).mT
    torch.testing.assert_close(deltas / gate, expected / gate, atol=1e-4, rtol=1e-4)
    deltas.sum().backward()
    assert [part.output.bias.grad is not None for part in (head.classification, head.verification)] == trained


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(attention='both'), "'joint'"),
        (dict(verification=False), 'ID branch'),
        (dict(scales=[9]), 'strides'),
    ],
)
def test_settings_that_cannot_work(settings, message):
    with pytest.raises(MmltError, match=message):
        CTrackerHead(1, **settings)
