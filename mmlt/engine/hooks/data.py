"""Introduces the model and the data to each other. The runner builds them apart."""

import logging
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmlt.core.errors import MmltError
from mmlt.datasets import MOTDataset
from mmlt.engine.distributed import model_of
from mmlt.models.heads.reid import ReIDHead
from mmlt.models.mot.base import OnlineTracker
from mmlt.registry import HOOKS

logger = logging.getLogger(__name__)


def _dataset_of(loader: DataLoader[Any]) -> MOTDataset:
    """The dataset, out of any wrappers of MMEngine's or mmdet's."""
    dataset: Any = loader.dataset
    while not isinstance(dataset, MOTDataset):
        dataset = dataset.dataset
    return dataset


@HOOKS.register_module()
class DatasetHook(Hook):
    """Gives datasets the model's input size, and checks their classes and assets before the first step."""

    def before_train(self, runner: Runner) -> None:
        self._fit(runner, runner.train_dataloader)
        for transform in _dataset_of(runner.train_dataloader).bound_transforms:
            transform.check_assets()

    def before_val(self, runner: Runner) -> None:
        self._fit(runner, runner.val_dataloader)

    def before_test(self, runner: Runner) -> None:
        self._fit(runner, runner.test_dataloader)

    @staticmethod
    def _fit(runner: Runner, loader: DataLoader[Any]) -> None:
        model, dataset = model_of(runner), _dataset_of(loader)
        if not isinstance(model, OnlineTracker):
            return
        dataset.input_size = model.input_size
        classes = tuple(dataset.metainfo['classes'])
        if classes != model.classes and max(len(classes), len(model.classes)) > 1:
            raise MmltError(
                f'The data has the classes {classes}, and the model has {model.classes}. '
                'Set model.classes=auto to take them from the data.'
            )


@HOOKS.register_module()
class IdentityHook(Hook):
    """Fills every Re-ID head with the training set's identity counts, after any checkpoint is loaded."""

    def before_train(self, runner: Runner) -> None:
        dataset = _dataset_of(runner.train_dataloader)
        for head in runner.model.modules():
            if isinstance(head, ReIDHead):
                self._fill(head, dataset, resumed=runner.iter > 0)

    @staticmethod
    def _fill(head: ReIDHead, dataset: MOTDataset, resumed: bool) -> None:
        counts, fingerprint = dataset.identity_counts(), dataset.identity_fingerprint()
        same = head.knows(fingerprint)
        if resumed and not (same and head.counts[: len(counts)].cpu().equal(torch.from_numpy(counts))):
            raise MmltError(
                'The identities or their counts have changed since this run began, so it cannot be resumed. '
                'Restore the data and the SVA settings, or fine-tune with --cfg-options load_from=CHECKPOINT.'
            )
        if head.num_identities and not same:
            logger.info(
                f'The checkpoint knew {head.num_identities} other identities, so the classifier is reset.'
            )
        head.fill(counts, fingerprint)
        if not len(counts):
            logger.warning('The data has no identities, so only detection is trained.')
            return
        groups = (
            f', in groups of {head.group_sizes} from rare to frequent' if hasattr(head, 'group_sizes') else ''
        )
        logger.info(f'{len(counts)} identities with {counts.min()} to {counts.max()} boxes each{groups}.')
