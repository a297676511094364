import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmdet.models.losses import GaussianFocalLoss

from mmlt.models.heads.center import CenterHead, IoUCenterHead, draw_peaks, local_maxima, peak_focal_loss
from mmlt.models.targets import Targets


def head_and_map(kind=CenterHead):
    torch.manual_seed(0)
    return kind(2, in_channels=4, hidden_channels=8, embed_dim=5, max_detections=7), torch.randn(2, 4, 12, 20)


def targets(boxes):
    zeros = torch.zeros(len(boxes), dtype=torch.int64)
    return Targets(torch.as_tensor(boxes, dtype=torch.float32).view(-1, 4), zeros, zeros, zeros)


def test_a_peak_has_the_published_radius_and_width():
    # 20 x 50 cells: sqrt(0.49 * 70^2 + 0.84 * 1000) - 0.7 * 70 = 7.93, so r = 7 and sigma = 2.5.
    heatmap = np.zeros((1, 1, 30, 30), np.float32)
    draw_peaks(heatmap, np.array([[0, 0, 15, 2]]), np.array([[19.2, 50.0]], np.float32))
    assert heatmap[0, 0, 15, [2, 9, 10]].tolist() == pytest.approx([1, math.exp(-49 / 12.5), 0])
    assert np.count_nonzero(heatmap) == 15 * 10


def test_focal_loss_is_mmdets():
    torch.manual_seed(0)
    logits, heatmap = torch.randn(2, 1, 9, 9), torch.rand(2, 1, 9, 9)
    heatmap[:, 0, 3, 4] = 1
    expected = GaussianFocalLoss()(logits.sigmoid(), heatmap, avg_factor=2)
    torch.testing.assert_close(peak_focal_loss(logits, heatmap), expected)


def test_sparse_decoding_equals_the_dense_maps():
    head, features = head_and_map()
    found = head.decode([features])
    heat = head.hm(features).sigmoid()
    heat = heat * (heat == F.max_pool2d(heat, 3, 1, 1))
    for image, rank in np.ndindex(2, 7):
        ((label, row, col),) = (heat[image] == heat[image].flatten().sort().values[-1 - rank]).nonzero()
        wh, reg, vector = (branch(features)[image, :, row, col] for branch in (head.wh, head.reg, head.id))
        centre = torch.stack([col, row]) + reg
        torch.testing.assert_close(
            found['boxes'][image, rank], 4 * torch.cat([centre - wh[:2], centre + wh[2:]])
        )
        torch.testing.assert_close(found['embeddings'][image, rank], vector / vector.norm())
        assert found['labels'][image, rank] == label


def test_sizes_are_measured_from_a_centre_clamped_into_the_map():
    head, features = head_and_map()
    losses, _ = head.loss(features, targets([[-30, 10, 10, 32]]))  # centre (-2.5, 5.25) cells, so (0, 5.25)
    wh, reg = head.wh(features)[0, :, 5, 0], head.reg(features)[0, :, 5, 0]
    torch.testing.assert_close(losses['size'], 0.1 * F.l1_loss(wh, torch.tensor([7.5, 2.75, 2.5, 2.75])))
    torch.testing.assert_close(losses['offset'], F.l1_loss(reg, torch.tensor([0, 0.25])))


@pytest.mark.parametrize('kind', [CenterHead, IoUCenterHead])
@pytest.mark.parametrize('count', [0, 600])
def test_no_boxes_and_600_boxes_both_train(kind, count):
    head, features = head_and_map(kind)
    corners = torch.rand(count, 2) * 200 - 60
    losses, embeddings = head.loss(features, targets(torch.cat([corners, corners + 20], 1)))
    (sum(losses.values()) + embeddings.sum()).backward()
    assert len(embeddings) == count
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())


def test_tied_logits_never_give_touching_peaks():
    logits = torch.randint(3, (2, 2, 21, 30), generator=torch.Generator().manual_seed(0)) * 0.002 - 9
    peaks = local_maxima(logits)
    neighbours = torch.nn.functional.avg_pool2d(peaks.float(), 3, 1, 1, divisor_override=1)
    assert (neighbours[peaks] == 1).all()
    assert (logits == torch.nn.functional.max_pool2d(logits, 3, 1, 1))[peaks].all()
    assert peaks.sum() > 200
