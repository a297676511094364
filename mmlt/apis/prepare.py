"""Fills the cache with what a config's SVA and DVA need."""

import gc

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope

from mmlt.apis.config import class_of, datasets_of, settings_in
from mmlt.datasets import MOTDataset
from mmlt.datasets.transforms.view_augmentation import ViewAugmentation
from mmlt.registry import DATASETS, TRANSFORMS


def prepare(cfg: Config) -> None:
    """Make the assets that the training set lacks, and free the models.

    Every rank may call this at once, with no process group: they share the work by ``RANK`` and
    ``WORLD_SIZE``, and each returns when all of it is done.
    """
    if not needs_assets(cfg):
        return
    for dataset in training_sets(cfg):
        for transform in dataset.bound_transforms:
            if isinstance(transform, ViewAugmentation):
                transform.prepare()
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def needs_assets(cfg: Config) -> bool:
    """Whether the training set has SVA or DVA, judged without reading any data."""
    for dataset in datasets_of(cfg, ['train_dataloader']):
        steps = [class_of(step, TRANSFORMS, cfg) for step in settings_in(dataset.get('pipeline'))]
        if (
            dataset.get('sva')
            or dataset.get('dva')
            or any(issubclass(s, ViewAugmentation) for s in steps if s)
        ):
            return True
    return False


def training_sets(cfg: Config) -> list[MOTDataset]:
    """Build the training datasets, without wrappers such as mmdet's ``MultiImageMixDataset``."""
    with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
        return [DATASETS.build(dataset) for dataset in datasets_of(cfg, ['train_dataloader'])]
