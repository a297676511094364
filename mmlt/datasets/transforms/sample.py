"""What transforms know about a sample.

A sample is one frame's dict, with mmdet's keys, and its ``frame`` is that frame's number. In a pair, the
second frame's sample is under ``partner``. ``results`` is mmcv's name for the sample in a transform.
"""

from typing import Any

import numpy as np

Sample = dict[str, Any]

BOX_KEYS = ('gt_bboxes', 'gt_bboxes_labels', 'gt_instances_ids', 'gt_visibility')


def frames_of(results: Sample) -> list[Sample]:
    """The sample and, in a pair, its partner."""
    return [results, results['partner']] if 'partner' in results else [results]


def keep_boxes(sample: Sample, rows: np.ndarray) -> None:
    """Keep the boxes picked by a mask or indices, and all that belongs to them."""
    for key in BOX_KEYS:
        sample[key] = sample[key][rows]


def keep_visible(results: Sample, threshold: float) -> Sample:
    """Drop the boxes known to be no more visible than ``threshold``."""
    for sample in frames_of(results):
        keep_boxes(sample, ~(sample['gt_visibility'] <= threshold))
    return results


def add_boxes(
    sample: Sample, boxes: np.ndarray, labels: np.ndarray, identities: np.ndarray, visibility: np.ndarray
) -> None:
    """Append (N, 4) boxes and all that belongs to them."""
    for key, values in zip(BOX_KEYS, (boxes, labels, identities, visibility), strict=True):
        sample[key] = np.concatenate([sample[key], values], dtype=sample[key].dtype)
