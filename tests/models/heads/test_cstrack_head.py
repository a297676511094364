import math

import pytest
import torch
import torch.nn.functional as F

from mmlt.models.heads.cstrack import PEDESTRIAN_ANCHORS, CSTrackHead, assign_anchors
from tests.anchor_trackers import targets

FINEST = torch.tensor(PEDESTRIAN_ANCHORS[0])


def features():
    """The neck's maps for one image of 64x96 pixels, at width 4."""
    torch.manual_seed(0)
    return [
        torch.randn(1, 4, 12, 8),
        torch.randn(1, 8, 6, 4),
        torch.randn(1, 16, 3, 2),
        torch.randn(1, 4, 12, 8),
    ]


def positives(box):
    cells, positive = assign_anchors(torch.tensor([box], dtype=torch.float32), FINEST, 8, (12, 8))
    return {(*cells[0, cell].tolist(), anchor) for cell, anchor in positive[0].nonzero().tolist()}


@pytest.mark.parametrize(
    ('box', 'cells', 'anchors'),
    [
        ([13, 31, 23, 61], [(2, 5), (1, 5), (2, 6)], [0, 1, 2]),  # centre at cell (2.25, 5.75)
        ([2, 31, 34, 61], [(2, 5), (1, 5), (2, 6)], [1, 2]),  # exactly 4 times as wide as anchor 0
        ([16, 41, 20, 51], [(2, 5), (1, 5), (2, 6)], [0, 1]),  # a quarter as wide as anchor 2
        ([15, 29, 25, 59], [(2, 5)], [0, 1, 2]),  # mid-cell: no neighbour is nearer
        ([-3, 79, 7, 109], [(0, 11)], [0, 1, 2]),  # the neighbours are off the map
        ([-30, 10, -10, 42], [(0, 3), (0, 2)], [0, 1, 2]),  # so is the centre
    ],
)
def test_assignment(box, cells, anchors):
    assert positives(box) == {(*cell, anchor) for cell in cells for anchor in anchors}


def test_losses_of_a_head_that_predicts_its_anchors():
    far = [[(1000, 1000)]] * 2
    head = CSTrackHead(2, width=4, embed_dim=3, anchors=[[(8, 24)], *far])
    for conv in head.levels:
        conv.weight.data.zero_()
        conv.bias.data = torch.tensor([0, 0, 0, 0, -1, 1, 2.0])
    # Twice the anchor, around the same centre: CIoU is the IoU, 0.25. Two such boxes share one anchor.
    losses = head.loss(features(), targets([[12, 20, 28, 68]] * 2, labels=[1, 1]))

    def softplus(x):
        return math.log1p(math.exp(x))

    assert losses['loss_box'].item() == pytest.approx(0.05 * 0.75)
    assert losses['loss_objectness'].item() == pytest.approx((4 + 1 + 0.4) * softplus(-1) + 4 * 0.25 / 96)
    assert losses['loss_class'].item() == pytest.approx(0.025 * (softplus(1) + softplus(-2)))


@torch.no_grad()
def test_decoding_the_best_equals_decoding_everything():
    head, maps = CSTrackHead(3, width=4, embed_dim=5, max_detections=1000), features()
    rows = []
    for logits, stride, anchors in zip(head(maps), (8, 16, 32), PEDESTRIAN_ANCHORS, strict=True):
        values = logits[0].sigmoid().unflatten(0, (3, 8))
        for anchor, y, x in torch.ones_like(values[:, 0]).nonzero().tolist():
            tx, ty, tw, th, objectness, *classes = values[anchor, :, y, x].tolist()
            cx, cy = (2 * tx - 0.5 + x) * stride, (2 * ty - 0.5 + y) * stride
            w, h = (2 * tw) ** 2 * anchors[anchor][0], (2 * th) ** 2 * anchors[anchor][1]
            at = maps[3][0, :, min(max(int(cy // 8), 0), 11), min(max(int(cx // 8), 0), 7)]
            box = [cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2]
            rows.append([objectness * max(classes), classes.index(max(classes)), *box, *at.tolist()])
    rows = torch.tensor(sorted(rows, reverse=True))
    found = {name: value[0] for name, value in head.decode(maps).items()}
    torch.testing.assert_close(found['scores'], rows[:, 0])
    assert found['labels'].tolist() == rows[:, 1].tolist()
    torch.testing.assert_close(found['boxes'], rows[:, 2:6], atol=1e-3, rtol=0)
    torch.testing.assert_close(found['embeddings'], F.normalize(head.embed(rows[:, 6:])))


def test_training_reads_the_embedding_at_the_clamped_centre():
    head, maps = CSTrackHead(1, width=4, embed_dim=5), features()
    found = head.embeddings(maps, targets([[13, 31, 23, 61], [-30, 90, -10, 130]]))
    torch.testing.assert_close(found, head.embed(maps[3][0, :, [5, 11], [2, 0]].T))
