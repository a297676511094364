"""mmdet's ByteTrack and OC-SORT behind the `Associator` interface.

Settings may come out of a checkpoint, so they never reach a registry: they choose among the classes here, and
hold nothing but numbers. torch and mmdet are imported on first use, since listing the associators imports
this module.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mmlt.core.association import Associator, register_associator, setting
from mmlt.core.camera import View
from mmlt.core.structures import Detections, Tracks


@dataclass(kw_only=True, eq=False)
class MMDetAssociator(Associator):
    """Drives one of mmdet's trackers, with the defaults of mmdet's MOT17 configs.

    Attributes:
        birth_margin: How far above ``score_threshold`` a detection must score to start a track.
        max_lost: Seconds for which an unseen track can still be matched.
        num_tentatives: Matches in a row that confirm a track.
        weight_iou_with_det_scores: Whether overlaps are multiplied by detection scores.
    """

    search_space: ClassVar = {
        **Associator.search_space,
        'birth_margin': (0.0, 0.1, 0.2, 0.4),
        'min_iou': (0.1, 0.2, 0.3),
        'max_lost': (0.5, 1.0, 2.0),
    }

    birth_margin: float = setting(0.1)
    max_lost: float = setting(1.0)
    num_tentatives: int = setting(3)
    weight_iou_with_det_scores: bool = True

    @property
    def wants_appearance(self) -> bool:
        return False

    @property
    def is_idle(self) -> bool:
        return self._tracker.empty

    def reset(self) -> None:
        import mmlt.registry  # noqa: F401  mmdet imports only after it

        self._frame = -1
        self._tracker = self._build(
            motion={'type': 'mmdet.KalmanFilter'},
            init_track_thr=self.score_threshold + self.birth_margin,
            num_frames_retain=round(self.max_lost * self.fps) + 1,
            num_tentatives=self.num_tentatives,
            weight_iou_with_det_scores=self.weight_iou_with_det_scores,
        )

    @abstractmethod
    def _build(self, **shared: Any) -> Any:
        """The tracker, given the arguments that both have."""

    def step(self, detections: Detections, image: View | None, elapsed: float) -> Tracks:
        import torch
        from mmdet.structures import DetDataSample
        from mmengine.structures import InstanceData

        self._frame += 1
        found = InstanceData(
            bboxes=torch.from_numpy(detections.boxes.astype(np.float32)),
            scores=torch.from_numpy(detections.scores.astype(np.float32)),
            labels=torch.from_numpy(detections.labels.astype(np.int64)),
        )
        kept = self._tracker.track(DetDataSample(metainfo={'frame_id': self._frame}, pred_instances=found))
        boxes, scores = kept.bboxes.numpy().astype(np.float64), kept.scores.numpy().astype(np.float64)
        return Tracks(boxes, kept.instances_id.numpy() + 1, scores, kept.labels.numpy())


@register_associator('mmdet.ByteTracker')
@dataclass(kw_only=True, eq=False)
class ByteAssociator(MMDetAssociator):
    """``mmdet.ByteTracker``.

    Attributes:
        low_score: Detections between this and ``score_threshold`` only continue tracks.
        min_iou: The least overlap of a match with a confident detection.
        weak_iou: The same for the others.
        tentative_iou: The same for a tentative track.
    """

    score_threshold: float = setting(0.6, low=-math.inf)
    low_score: float = setting(0.1, low=-math.inf)
    min_iou: float = setting(0.1, high=1)
    weak_iou: float = setting(0.5, high=1)
    tentative_iou: float = setting(0.3, high=1)

    @property
    def min_score(self) -> float:
        return min(self.low_score, self.score_threshold)

    def _build(self, **shared: Any) -> Any:
        from mmdet.models.trackers import ByteTracker

        return ByteTracker(
            obj_score_thrs={'high': self.score_threshold, 'low': self.low_score},
            match_iou_thrs={'high': self.min_iou, 'low': self.weak_iou, 'tentative': self.tentative_iou},
            **shared,
        )


@register_associator('mmdet.OCSORTTracker')
@dataclass(kw_only=True, eq=False)
class OCSORTAssociator(MMDetAssociator):
    """``mmdet.OCSORTTracker``.

    Attributes:
        min_iou: The least overlap of a match.
        vel_consist_weight: The weight of keeping the direction of travel.
        vel_delta_t: Frames over which that direction is measured.
    """

    score_threshold: float = setting(0.3, low=-math.inf)
    birth_margin: float = setting(0.4)
    min_iou: float = setting(0.3, high=1)
    vel_consist_weight: float = setting(0.2)
    vel_delta_t: int = setting(3)

    def _build(self, **shared: Any) -> Any:
        from unittest.mock import patch

        from mmdet.models.trackers import OCSORTTracker

        # Its base class refuses to start without motmetrics, which OC-SORT never calls.
        with patch('mmdet.models.trackers.sort_tracker.motmetrics'):
            return OCSORTTracker(
                obj_score_thr=self.score_threshold,
                match_iou_thr=self.min_iou,
                vel_consist_weight=self.vel_consist_weight,
                vel_delta_t=self.vel_delta_t,
                **shared,
            )
