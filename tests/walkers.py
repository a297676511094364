"""Hand-made detections for the tests of association."""

import numpy as np

from mmlt.core.structures import Detections


def box(x, y=100, width=40, height=100):
    return [x, y, x + width, y + height]


def found(*boxes, scores=0.9, labels=0, embeddings=None, next_boxes=None):
    """One frame's detections. ``scores`` and ``labels`` are one value for all, or one each."""
    return Detections(
        np.array(boxes, float).reshape(-1, 4),
        np.full(len(boxes), scores, float),
        np.full(len(boxes), labels, np.int64),
        None if embeddings is None else np.array(embeddings, np.float32),
        None if next_boxes is None else np.array(next_boxes, float),
    )


def ids_over(associator, frames):
    """The ids reported in each frame, from left to right."""
    results = map(associator.update, frames)
    return [tracks.ids[tracks.boxes[:, 0].argsort()].tolist() for tracks in results]
