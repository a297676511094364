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
    """Gives datasets the model's input size, and checks them before the first step.

    It also records the training frames in checkpoints, to warn when scores are taken on them.
    """

    def __init__(self) -> None:
        self.trained_on: dict[str, tuple[int, int]] = {}

    def before_train(self, runner: Runner) -> None:
        dataset = _dataset_of(runner.train_dataloader)
        self._fit(runner, dataset)
        for transform in dataset.bound_transforms:
            transform.check_assets()
        self.trained_on = {s.name: (s.frames.start, s.frames.stop) for s in dataset.sequences}
        if runner.val_loop is not None:
            self._check_scoring(runner, _dataset_of(runner.val_dataloader))

    def before_test(self, runner: Runner) -> None:
        self._check_scoring(runner, _dataset_of(runner.test_dataloader))

    def before_val(self, runner: Runner) -> None:
        self._fit(runner, _dataset_of(runner.val_dataloader))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['trained_on'] = self.trained_on

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.trained_on = checkpoint.get('meta', {}).get('trained_on', {})

    def _check_scoring(self, runner: Runner, dataset: MOTDataset) -> None:
        self._fit(runner, dataset)
        seen = []
        for sequence in dataset.sequences:
            start, stop = self.trained_on.get(sequence.name, (0, 0))
            if max(start, sequence.frames.start) < min(stop, sequence.frames.stop):
                seen.append(sequence.name)
        if seen:
            logger.warning(f'Scores on {", ".join(seen)} include training frames, so they flatter the model.')

    @staticmethod
    def _fit(runner: Runner, dataset: MOTDataset) -> None:
        model = model_of(runner)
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
