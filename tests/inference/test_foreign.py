from types import SimpleNamespace

import numpy as np
import pytest
import supervision
import torch

from mmlt import Detections, MmltError
from mmlt.inference.foreign import as_detections, class_names_in

ROWS = np.array([[10, 20, 50, 120, 0.75, 0], [60, 20, 90, 100, 0.5, 2]])


def ultralytics_result(rows):
    """What matters of ``ultralytics.engine.results.Results``, whose licence keeps it out of these tests."""
    data = torch.tensor(rows, dtype=torch.float32)
    boxes = SimpleNamespace(xyxy=data[:, :4], conf=data[:, 4], cls=data[:, 5], data=data)
    return SimpleNamespace(boxes=boxes, names={0: 'person', 1: 'bicycle', 2: 'car'})


def oriented_result(rows):
    result = ultralytics_result(rows)
    return SimpleNamespace(boxes=None, obb=result.boxes, names=result.names)


def supervision_detections(rows):
    names = np.array(['person', 'bicycle', 'car'])[rows[:, 5].astype(int)]
    return supervision.Detections(
        rows[:, :4], confidence=rows[:, 4], class_id=rows[:, 5].astype(int), data={'class_name': names}
    )


FORMS = {
    'array': lambda rows: rows,
    'float32': lambda rows: rows.astype(np.float32),
    'lists': lambda rows: rows.tolist(),
    'tuples': lambda rows: tuple(map(tuple, rows.tolist())),
    'list of arrays': list,
    'tensor': lambda rows: torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True),
    'batch of one': lambda rows: [torch.tensor(rows)],
    'supervision': supervision_detections,
    'ultralytics': ultralytics_result,
    'ultralytics list': lambda rows: [ultralytics_result(rows)],
    'ultralytics boxes': lambda rows: ultralytics_result(rows).boxes,
    'ultralytics oriented': lambda rows: [oriented_result(rows)],
    'torchvision': lambda rows: [{'boxes': rows[:, :4], 'scores': rows[:, 4], 'labels': rows[:, 5]}],
    'ours': lambda rows: Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int)),
}


@pytest.mark.parametrize('count', [0, 1, 2])
@pytest.mark.parametrize('form', FORMS)
def test_every_form_gives_the_same_detections_and_embeddings(form, count):
    rows, vectors = ROWS[:count], np.array([[3.0, 4, 0], [0, 0, 200]])[:count]
    plain, paired = as_detections(FORMS[form](rows)), as_detections((FORMS[form](rows), vectors))
    for found in plain, paired:
        assert np.column_stack([found.boxes, found.scores, found.labels]).tolist() == rows.tolist()
        assert (found.boxes.dtype, found.labels.dtype) == (np.float64, np.int64)
    assert plain.embeddings is None
    if count:
        np.testing.assert_allclose(paired.embeddings, [[0.6, 0.8, 0], [0, 0, 1]][:count])


def test_missing_parts_have_defaults():
    assert len(as_detections(None)) == len(as_detections(supervision.Detections.empty())) == 0
    assert as_detections(ROWS[:, :5]).labels.tolist() == [0, 0]
    assert as_detections(supervision.Detections(ROWS[:, :4])).scores.tolist() == [1, 1]


def test_class_names_come_along():
    assert class_names_in([ultralytics_result(ROWS)])[2] == 'car'
    assert class_names_in(supervision_detections(ROWS)) == {0: 'person', 2: 'car'}
    assert class_names_in(ROWS) == {}


@pytest.mark.parametrize(
    ('found', 'message'),
    [
        (ROWS[0], r'shape \(6,\)'),
        (ROWS[:, :4], r'shape \(2, 4\)'),
        (ROWS.T, r'shape \(6, 2\)'),
        (np.c_[ROWS, [1, 2]], r'shape \(2, 7\)'),
        ('boxes', 'are a str'),
        (SimpleNamespace(boxes=None, obb=None, probs=[0.9]), 'as from a classifier'),
        ([[1, 2, 3], [4]], 'not rows of numbers'),
        (ROWS[:, [0, 1, 2, 3, 5, 4]], 'the class 0.75'),
        (ROWS * [1, 1, 1, 1, np.nan, 1], 'scores hold nan'),
        (ROWS * [1, 1, 1, 1, 1, 1e9], 'the class 2e'),
        ([[100, 200, 40, 90, 0.9, 0]], 'not a width and a height'),
        (ROWS / [160, 120, 160, 120, 1, 1], 'fractions of the frame'),
        ((ROWS, np.ones((3, 8))), r'Give \(2, D\)'),
        ((ROWS, np.full((2, 8), np.inf)), 'not finite'),
        ({'boxes': ROWS[:, :4], 'scores': [1]}, r'Give \(2,\)'),
        (np.tile(ROWS, (5001, 1)), 'above the limit'),
    ],
)
def test_mistakes_are_named(found, message):
    with pytest.raises(MmltError, match=message):
        as_detections(found, size=(160, 120))
