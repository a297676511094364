import math

import numpy as np
import pytest

from mmlt.core.boxes import iou
from mmlt.core.errors import MmltError
from mmlt.core.structures import Detections
from mmlt.inference.suppression import suppress

DIOU, SOFT = dict(type='diou'), dict(type='soft')


def detections(boxes, scores, labels=None):
    """The embedding of each row is its number."""
    rows = np.arange(len(scores))
    labels = 0 * rows if labels is None else np.array(labels)
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores, float), labels, rows[:, None])


def crowd(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (150, 2))
    return detections(np.hstack([corners, corners + rng.uniform(30, 50, (150, 2))]), rng.random(150))


def test_diou_spares_a_box_that_plain_nms_would_drop():
    # Row 1: IoU 0.667 - (400 / 24400)^0.7 = 0.610. Row 2: IoU 0.639 - (484 / 24884)^0.7 = 0.576.
    found = detections([[0, 0, 100, 100], [20, 0, 120, 100], [-22, 0, 78, 100]], [0.9, 0.8, 0.7])
    kept = suppress(found, DIOU)
    assert kept.embeddings.ravel().tolist() == [0, 2]
    assert kept.scores.tolist() == [0.9, 0.7]


def test_soft_nms_decays_and_reorders():
    # With sides of x2 - x1 + 1 = 10, rows 0 and 1 have IoU 1/3. Row 3 repeats row 0.
    found = detections([[0, 0, 9, 9], [5, 0, 14, 9], [50, 0, 59, 9], [0, 0, 9, 9]], [0.9, 0.8, 0.7, 0.85])
    kept = suppress(found, SOFT)
    assert kept.embeddings.ravel().tolist() == [0, 2, 1]
    assert kept.scores == pytest.approx([0.9, 0.7, 0.8 * math.exp(-2 / 9)])
    assert found.scores.tolist() == [0.9, 0.8, 0.7, 0.85]


@pytest.mark.parametrize('seed', range(3))
def test_filtering_first_gives_what_filtering_last_does(seed):
    found = crowd(seed)
    overlaps = iou(*[found.boxes + np.array([0, 0, 1, 1])] * 2)
    scores, final = found.scores.copy(), {}
    while len(final) < len(found):
        best = scores.argmax()
        final[best] = scores[best]
        scores *= np.exp(-(overlaps[best] ** 2) / 0.5)
        scores[best] = -np.inf
    kept = suppress(found, SOFT)
    expected = {row: score for row, score in final.items() if score > 0.4}
    assert dict(zip(kept.embeddings.ravel(), kept.scores, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize('seed', range(3))
def test_diou_without_its_penalty_is_torchvisions_nms(seed):
    import torch
    from torchvision.ops import nms

    found = crowd(seed)
    expected = nms(torch.from_numpy(found.boxes), torch.from_numpy(found.scores), 0.5)
    kept = suppress(found, dict(DIOU, iou_threshold=0.5, exponent=1000))
    assert kept.embeddings.ravel().tolist() == expected.tolist()


@pytest.mark.parametrize('settings', [DIOU, SOFT])
def test_classes_do_not_suppress_each_other(settings):
    kept = suppress(detections([[0, 0, 9, 9]] * 3, [0.9, 0.8, 0.7], [0, 0, 1]), settings)
    assert (kept.labels.tolist(), kept.scores.tolist()) == ([0, 1], [0.9, 0.7])


@pytest.mark.parametrize('settings', [DIOU, SOFT])
@pytest.mark.parametrize('count', [0, 600])
def test_separate_boxes_all_stay(settings, count):
    boxes = 20 * np.arange(count)[:, None] + np.array([0, 0, 9, 9])
    assert len(suppress(detections(boxes, [0.9] * count), settings)) == count


def test_an_unknown_method_lists_the_known():
    with pytest.raises(MmltError, match='diou, soft'):
        suppress(crowd(0), dict(type='hard'))
