"""The matching of all frames at once, against SciPy's on each frame's whole matrix."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mmlt.core.boxes import iou
from mmlt.core.metrics import pairs
from mmlt.core.metrics.matching import match
from mmlt.core.structures import BoxTable

FRAMES, PEOPLE = 30, 40


def queue(random, spacing, decimals):
    """People in a row, each overlapping the next, so that one choice can bear on all the others."""
    frames, ids = np.indices((FRAMES, PEOPLE)).reshape(2, -1)
    lefts = (spacing * ids + random.normal(0, 4, len(ids))).round(decimals)
    boxes = lefts[:, None] * (1, 0, 1, 0) + (0, 0, 20, 50)
    table = BoxTable(frames, ids, boxes, np.ones(len(ids)), 0 * ids)
    return table[random.random(len(ids)) < 0.95]


@pytest.mark.parametrize('bonus', [0, 1000])
@pytest.mark.parametrize('decimals', [0, 3], ids=['with ties', 'without'])
@pytest.mark.parametrize('spacing', [6, 14, 25])
def test_each_frame_is_matched_as_scipy_matches_it(monkeypatch, spacing, decimals, bonus):
    monkeypatch.setattr(pairs, '_BATCH', 500)
    random = np.random.default_rng(spacing)
    truth, predicted = (queue(random, spacing, decimals) for _ in range(2))
    candidates = pairs.Pairs.between(truth, predicted)
    matched = candidates.where(match(candidates, lambda part: bonus + part.ious).chosen)

    expected = []
    for frame in range(FRAMES):
        rows, columns = (np.flatnonzero(table.frames == frame) for table in (truth, predicted))
        ious = iou(truth.boxes[rows], predicted.boxes[columns])
        cells = zip(*linear_sum_assignment(-np.where(ious > 0, bonus + ious, 0)), strict=True)
        expected += [(rows[row], columns[column]) for row, column in cells if ious[row, column]]
    assert list(zip(matched.rows, matched.columns, strict=True)) == expected
