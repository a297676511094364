"""The default associator: overlap, appearance, scores and camera motion in one cost."""

from dataclasses import dataclass

import numpy as np

from mmlt.core.association.base import Associator
from mmlt.core.association.pool import Matching, TrackPool, similarity
from mmlt.core.boxes import overlaps
from mmlt.core.camera import Thumbnail
from mmlt.core.kalman import BoxFilter
from mmlt.core.structures import Detections, Tracks


@dataclass(kw_only=True, eq=False)
class FusionAssociator(Associator):
    """Matches confident detections first, and weak ones to the tracks that are left."""

    low_score: float = 0.1
    max_lost: float = 1.0
    min_iou: float = 0.2
    appearance_weight: float = 0.5

    @property
    def min_score(self) -> float:
        return min(self.low_score, self.score_threshold)

    def reset(self) -> None:
        noise = np.array([[1 / 20] * 4, [1 / 160] * 4])
        self._pool = TrackPool(BoxFilter(False, np.array([2, 3, 2, 3]), noise * [[2], [10]], noise, noise[0]))

    def _step(self, detections: Detections, image: Thumbnail | None) -> Tracks:
        pool = self._pool
        pool.frame += 1
        pool.motion.predict(pool.states, np.arange(len(pool)))
        rows, columns, iou = overlaps(pool.boxes(), detections.boxes)
        strong = detections.scores > self.score_threshold
        gains = iou - self.min_iou
        if detections.embeddings is not None and len(rows):
            gains += self.appearance_weight * (
                similarity(pool.embeddings, detections.embeddings, rows, columns) - 0.5
            )
        matching = Matching(pool.labels, detections.labels)
        matching.stage(rows, columns, gains * strong[columns])
        matching.stage(rows, columns, iou - 0.5)
        rows, columns = matching.pairs()
        pool.observe(rows, detections, columns, np.ones(len(rows)))
        if detections.embeddings is not None and len(rows):
            pool.blend(rows, detections.embeddings[columns], 0.1)
        pool.confirm(~matching.free_tracks)
        pool.remove((pool.ids == 0) | (pool.frame - pool.seen > round(self.max_lost * self.fps)))
        pool.add(detections, (matching.free_detections & strong).nonzero()[0])
        if pool.frame == 0:
            pool.confirm(pool.born == 0)
        return pool.report(pool.seen == pool.frame)
