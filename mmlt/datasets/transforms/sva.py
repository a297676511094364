"""SVA, the stationary-camera view augmentation."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mmlt.core.sequence import VideoSequence
from mmlt.datasets.transforms.planned import PlannedTransform
from mmlt.datasets.transforms.sample import Sample, add_boxes
from mmlt.longtail.compositing import unhidden
from mmlt.longtail.models import SEGMENTERS, build_model
from mmlt.longtail.sva.assets import PasteAssets
from mmlt.longtail.sva.plan import Planner
from mmlt.longtail.tails import TailThreshold
from mmlt.registry import TRANSFORMS

logger = logging.getLogger(__name__)


@TRANSFORMS.register_module()
class TailTrajectoryContinuation(PlannedTransform[PasteAssets]):
    """Lengthens the tail tracks of stationary cameras by pasting their objects into other frames.

    Required keys: ``img``, ``sequence``, ``frame`` and the box keys. Modified keys: ``img`` and the box keys.

    Args:
        tail_threshold: T_j of Eq. 1: a number, ``'auto'``, or a mapping from name patterns to either.
        visibility_threshold: T_v, the least visibility of a source for prediction continuation.
        segmenter: ``dict(type='sam', model=...)``, the default, or ``dict(type='grabcut')``.
        filtered: Skip poor sources, crop masks to their boxes, paste by depth, and lower the visibility of
            whoever is covered. False is the paper's behaviour.
        seed: Of the plan.
        camera: As for `PlannedTransform`.
        min_visibility: As for `Planner`.
        min_size: As for `Planner`.
    """

    applies_to = 'stationary'

    def __init__(
        self,
        tail_threshold: TailThreshold = 120,
        visibility_threshold: float = 1.0,
        segmenter: Mapping[str, Any] | None = None,
        filtered: bool = True,
        seed: int = 0,
        camera: str | Mapping[str, str] | None = None,
        min_visibility: float = Planner.min_visibility,
        min_size: float = Planner.min_size,
    ) -> None:
        super().__init__(segmenter, camera)
        self.planner = Planner(tail_threshold, visibility_threshold, filtered, min_visibility, min_size, seed)

    def added_identities(self) -> np.ndarray:
        """The dense identity of each box that the plan adds."""
        added = [assets.identities[assets.pastes.labels >= 0] for assets in self.assets.values()]
        return np.concatenate([np.empty(0, np.int64), *added])

    def apply(self, frame: Sample) -> None:
        """Paint one frame's pastes and append their boxes."""
        assets = self.assets[frame['sequence']]
        if frame['frame'] not in assets.paths:
            return
        layer, rows = assets.load(frame['frame'])
        frame['img'] = layer.paint(frame['img'])
        pastes = assets.pastes
        if self.planner.filtered:
            in_view = unhidden(frame['gt_bboxes'].astype(np.float64), pastes.boxes[rows])
            before = frame['gt_visibility']
            frame['gt_visibility'] = np.where(in_view < 1, np.fmin(before, 1) * in_view, before)
        rows = rows[pastes.labels[rows] >= 0]
        add_boxes(
            frame, pastes.boxes[rows], pastes.labels[rows], assets.identities[rows], pastes.visibility[rows]
        )

    def _plan(self, sequences: list[VideoSequence]) -> Iterator[PasteAssets]:
        for sequence in sequences:
            pastes = self.planner.plan(sequence)
            if not len(pastes):
                message = '%s: SVA finds no tail track to continue. `mmlt stats` suggests a tail_threshold.'
                logger.warning(message, sequence.name)
                continue
            assets = PasteAssets(sequence, self.segmenter, pastes, self.planner.filtered)
            if np.isnan(np.asarray(assets.foreground.visibility)).any():
                logger.info('%s: SVA takes visibility as 1 where the annotations give none.', sequence.name)
            yield assets

    def _make(self, missing: dict[PasteAssets, list[int]]) -> None:
        segmenter = build_model(self.segmenter, SEGMENTERS)
        for assets, frames in missing.items():
            assets.prepare(frames, segmenter)
