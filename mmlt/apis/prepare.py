"""Fills the cache with what a config's SVA and DVA need."""

import gc
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmlt.apis.config import datasets_of
from mmlt.datasets import MOTDataset
from mmlt.datasets.transforms import DiffusionBackgroundStyle, TailTrajectoryContinuation
from mmlt.datasets.transforms.planned import PlannedTransform
from mmlt.registry import DATASETS

_PLANNED = (TailTrajectoryContinuation.__name__, DiffusionBackgroundStyle.__name__)


def prepare(cfg: Config) -> None:
    """Make the assets that the training set lacks, and free the models.

    Every rank may call this at once, with no process group: they share the work by ``RANK`` and
    ``WORLD_SIZE``, and each returns when all of it is done.
    """
    if not needs_assets(cfg):
        return
    for dataset in training_sets(cfg):
        for transform in planned_transforms(dataset):
            transform.prepare()
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def needs_assets(cfg: Config) -> bool:
    """Whether the training set has SVA or DVA, judged without reading any data."""
    return any(
        dataset.get('sva')
        or dataset.get('dva')
        or any(name in str(dataset.get('pipeline')) for name in _PLANNED)
        for dataset in datasets_of(cfg, ['train_dataloader'])
    )


def training_sets(cfg: Config) -> list[MOTDataset]:
    """Build the training datasets, without wrappers such as mmdet's ``MultiImageMixDataset``."""
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        return [DATASETS.build(dataset) for dataset in datasets_of(cfg, ['train_dataloader'])]


def planned_transforms(dataset: MOTDataset) -> list[PlannedTransform[Any]]:
    """A dataset's SVA and DVA, in order."""
    return [transform for transform in dataset.bound_transforms if isinstance(transform, PlannedTransform)]
