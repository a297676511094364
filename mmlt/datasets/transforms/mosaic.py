"""Puts people from different scenes into one picture."""

from collections.abc import Sized

import numpy as np
from mmcv.transforms import BaseTransform

from mmlt.datasets.transforms.sample import BOX_KEYS, Sample, add_boxes, frames_of, keep_boxes
from mmlt.registry import TRANSFORMS


@TRANSFORMS.register_module()
class SplitMosaic(BaseTransform):
    """Joins two warped samples at a random vertical seam. Each box stays if its centre is on its own side.

    Modified keys: ``img`` and the box keys.

    Args:
        probability: How often to mix.
    """

    def __init__(self, probability: float = 0.5) -> None:
        self.probability = probability

    def get_indexes(self, dataset: Sized) -> np.ndarray:
        """The other sample, or none."""
        return np.random.randint(len(dataset), size=int(np.random.random() < self.probability))

    def transform(self, results: Sample) -> Sample:
        for other in results.pop('mix_results'):
            seam = int(np.random.uniform(0.3, 0.7) * results['img'].shape[1])
            for left, right in zip(frames_of(results), frames_of(other), strict=True):
                left['img'][:, seam:] = right['img'][:, seam:]
                keep_boxes(left, left['gt_bboxes'][:, ::2].mean(1) < seam)
                keep_boxes(right, right['gt_bboxes'][:, ::2].mean(1) >= seam)
                add_boxes(left, *(right[key] for key in BOX_KEYS))
        return results
