"""The dataset, its samplers and its transforms. Importing the package registers them."""

import mmlt.registry  # noqa: F401  mmdet imports only after it
from mmlt.datasets import transforms
from mmlt.datasets.mot import MOTDataset
from mmlt.datasets.samplers import SeededSampler, VideoSampler

__all__ = ['MOTDataset', 'SeededSampler', 'VideoSampler', 'transforms']
