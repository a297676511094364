"""The order in which frames reach the model."""

from collections.abc import Iterator

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmlt.core.errors import MmltError
from mmlt.datasets.mot import MOTDataset, SeededIndex
from mmlt.datasets.wrappers import USE_MOT_DATASET
from mmlt.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SeededSampler(DefaultSampler):
    """Shuffles like MMEngine's sampler, and gives each sample its own seed for each epoch.

    Augmentation then depends on neither the number of workers nor an interruption.
    """

    def __iter__(self) -> Iterator[SeededIndex]:
        seeds = np.random.default_rng([self.seed, self.epoch]).integers(2**32, size=len(self.dataset))
        return (SeededIndex(index, int(seeds[index])) for index in super().__iter__())


@DATA_SAMPLERS.register_module()
class VideoSampler(Sampler[int]):
    """Gives each rank whole videos, frame by frame and unpadded. A rank may get none.

    Args:
        dataset: The test set.
        seed: Unused. The runner passes one to every sampler.
    """

    def __init__(self, dataset: MOTDataset, seed: int | None = None) -> None:
        if not isinstance(dataset, MOTDataset):
            raise MmltError(f'VideoSampler cannot deal out a {type(dataset).__name__}. {USE_MOT_DATASET}')
        rank, world_size = get_dist_info()
        shares: list[list[int]] = [[] for _ in range(world_size)]
        videos = map(range, dataset.starts[:-1], dataset.starts[1:])
        for video in sorted(videos, key=len, reverse=True):
            min(shares, key=len).extend(video)
        self.indices = sorted(shares[rank])

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)
