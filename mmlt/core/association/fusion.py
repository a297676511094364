"""The default associator: overlap, appearance, scores and camera motion together."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mmlt.core.association.appearance import AppearanceScale
from mmlt.core.association.base import Associator, register_associator, setting
from mmlt.core.association.kalman import LAG, POSITION, POSITION_VARIANCE, VELOCITY, BoxFilter, follow_camera
from mmlt.core.association.pool import Matching, TrackPool, similarity
from mmlt.core.boxes import Overlaps, overlaps, to_centres, to_corners
from mmlt.core.camera import CameraFollower, View, common_shift
from mmlt.core.structures import Detections, Tracks

# Standard deviations of (cx, cy, w, h), in widths and heights.
_MEASUREMENT = np.array([0.045, 0.045, 0.055, 0.055])
_INITIAL = np.array([[0.09, 0.075, 0.11, 0.11], [0.06, 0.05, 0.04, 0.04]])
_PROCESS = np.array([[0.043, 0.035, 0.048, 0.048], [0.0015, 0.0012, 0.001, 0.001]])

# Scores, as multiples of the score threshold.
_STRONG = 0.87  # matched in the first stage
_SURE = 1.33  # starts a track that is reported at once

# What a pair's overlap loses.
_HEIGHT_PENALTY = 0.25  # times the log ratio of the heights
_SCORE_PENALTY = 0.2  # times the change in score
_LOST_PENALTY = 0.07  # if the track was missed on the frame before; twice that for a weak detection

_DOUBT = 2.0  # a box's noise is multiplied by exp(this * how far its score is below a sure one)
_TENTATIVE_IOU = 0.3
_CERTAIN_IOU = 0.7  # such pairs show what one object's cosines are like
_DUPLICATE_IOU = 0.55  # no track starts on top of a matched one
_REMATCH_SHIFT = 0.1  # in box widths
_REACH_IOU = 0.3  # of the scaled boxes

# A missed track is reported if it is old enough, covered enough and still well located.
_HIDDEN_AGE = 12  # frames
_HIDDEN_COVER = 0.45  # of its area
_HIDDEN_ERROR = 0.28  # of its width


@register_associator('fusion')
@dataclass(kw_only=True, eq=False)
class FusionAssociator(Associator):
    """Matches confident detections first and, as ByteTrack does, weak ones to the tracks that are left.

    Attributes:
        low_score: Weaker detections are ignored; those from here to near ``score_threshold`` only continue
            tracks.
        min_iou: The least affinity in the first stage. Affinity is overlap, plus appearance, less penalties.
        weak_iou: The least affinity of a weak detection.
        reach: What is still unmatched is tried again with boxes scaled by this; 0 for never.
        appearance_weight: The weight of embeddings beside overlap.
        momentum: The share of a track's embedding that is kept at a confident match.
        agility: How fast a track's velocity follows a change of course; see `BoxFilter`.
        max_lost: Seconds for which an unseen track can still be matched.
        max_hidden: Seconds for which a track behind another object is reported, with a score of 0.
        camera: Whether to make up for the camera's motion, from the frames or else from the boxes.
    """

    search_space: ClassVar = {
        **Associator.search_space,
        'low_score': (0.05, 0.1, 0.15, 0.25),
        'appearance_weight': (0.0, 0.5, 1.1, 2.0),
        'agility': (0.1, 0.33, 0.6, 1.0),
        'max_lost': (0.5, 1.0, 2.0, 4.0),
        'max_hidden': (0.0, 0.2, 0.5, 1.0),
        'min_iou': (0.0, 0.13, 0.25),
        'weak_iou': (0.3, 0.45, 0.58),
        'reach': (0.0, 2.0, 4.0),
    }

    score_threshold: float = setting(0.55, low=-math.inf)
    low_score: float = setting(0.15, low=-math.inf)
    min_iou: float = setting(0.13, high=1)
    weak_iou: float = setting(0.58, high=1)
    reach: float = setting(2.0)
    appearance_weight: float = setting(1.1)
    momentum: float = setting(0.95, high=1)
    agility: float = setting(0.33)
    max_lost: float = setting(2.0)
    max_hidden: float = setting(0.5)
    camera: bool = True

    @property
    def min_score(self) -> float:
        return min(self.low_score, _STRONG * self.score_threshold)

    @property
    def uses_images(self) -> bool:
        return self.camera

    @property
    def is_idle(self) -> bool:
        return not self._pool

    def reset(self) -> None:
        unit = np.array([2, 3, 2, 3])
        self._pool = TrackPool(BoxFilter(False, unit, _INITIAL, _PROCESS, _MEASUREMENT, float(self.agility)))
        self._follower = CameraFollower()
        self._appearance = AppearanceScale()

    def step(self, detections: Detections, image: View | None, elapsed: float) -> Tracks:
        pool = self._pool
        lost = pool.seen < pool.frame
        pool.frame += 1
        (lost_rows,) = lost.nonzero()
        pool.states[lost_rows, VELOCITY, 2:] = 0
        pool.motion.predict(pool.states, np.arange(len(pool)))
        motion = self._follower.follow(image, detections) if self.camera else None
        if motion is not None:
            follow_camera(pool.states, motion)

        centres, strong = to_centres(detections.boxes), detections.scores > _STRONG * self.score_threshold
        matching, pairs = self._match(detections, centres, strong, lost)
        if self.camera and motion is None and self._follow_boxes(matching, centres, strong, lost):
            matching, pairs = self._match(detections, centres, strong, lost)
        self._match_further(matching, centres, strong, lost)

        self._observe(matching, detections, strong)
        pool.states[lost_rows, LAG] = 0
        hidden = self._hidden(matching, pairs, centres, strong)
        pool.confirm(~matching.free_tracks)
        self._start_tracks(matching, pairs, detections)
        shown = pool.seen == pool.frame
        shown[hidden] = True
        tracks = pool.report(shown, detections)
        pool.remove(pool.frame - pool.seen > round(self.max_lost * self.fps) * (pool.ids > 0))
        return tracks

    def _match(
        self, detections: Detections, centres: np.ndarray, strong: np.ndarray, lost: np.ndarray
    ) -> tuple[Matching, Overlaps]:
        """Confirmed tracks take strong detections and then weak ones; tentative tracks take strong ones."""
        pool = self._pool
        rows, columns, iou = pairs = overlaps(pool.boxes(), detections.boxes)
        is_strong, is_lost, is_confirmed = strong[columns], lost[rows], pool.ids[rows] > 0
        growth = np.log(pool.states[:, POSITION, 3][rows] / centres[:, 3][columns])
        change = np.minimum(np.abs(detections.scores[columns] - pool.scores[rows]), 1)
        affinity = iou - _HEIGHT_PENALTY * np.abs(growth) - _SCORE_PENALTY * change - _LOST_PENALTY * is_lost
        if detections.embeddings is not None and self.appearance_weight and len(rows):
            cosines = similarity(pool.embeddings, detections.embeddings, rows, columns)
            affinity += self.appearance_weight * self._appearance.evidence(cosines)
            certain = is_strong & ~is_lost & (iou > _CERTAIN_IOU)
            self._appearance.learn(cosines[certain], detections.embeddings[strong])

        matching = Matching(pool.labels, detections.labels)
        matching.stage(rows, columns, (affinity - self.min_iou) * (is_strong & is_confirmed))
        least = np.where(is_strong, _TENTATIVE_IOU, self.weak_iou + _LOST_PENALTY * is_lost)
        matching.stage(rows, columns, (affinity - least) * (is_strong != is_confirmed))
        return matching, pairs

    def _follow_boxes(
        self, matching: Matching, centres: np.ndarray, strong: np.ndarray, lost: np.ndarray
    ) -> bool:
        """Shift all tracks by what the best matches have in common. True if that calls for a new match."""
        rows, columns = matching.pairs()
        good = strong[columns] & ~lost[rows]
        found, positions = centres.take(columns[good], axis=0), self._pool.states[:, POSITION]
        shift = common_shift((found - positions.take(rows[good], axis=0))[:, :2])
        positions[:, :2] += shift
        return math.hypot(*shift.tolist()) * len(found) > _REMATCH_SHIFT * found[:, 2].sum()

    def _match_further(
        self, matching: Matching, centres: np.ndarray, strong: np.ndarray, lost: np.ndarray
    ) -> None:
        """Catch objects that jumped too far for their boxes to overlap enough."""
        (found,) = (matching.free_detections & strong).nonzero()
        if not (self.reach and len(found)):
            return
        (waiting,) = (matching.free_tracks & ~lost).nonzero()
        if len(waiting):
            grown = np.array([1, 1, self.reach, self.reach])
            expected = self._pool.states[waiting, POSITION]
            rows, columns, iou = overlaps(to_corners(expected * grown), to_corners(centres[found] * grown))
            matching.stage(waiting[rows], found[columns], iou - _REACH_IOU)

    def _observe(self, matching: Matching, detections: Detections, strong: np.ndarray) -> None:
        """Update the matched tracks, trusting each detection by its score."""
        rows, columns = matching.pairs()
        shortfall = _SURE * self.score_threshold - np.minimum(detections.scores[columns], 1)
        self._pool.observe(rows, detections, columns, np.exp(_DOUBT * shortfall))
        if detections.embeddings is not None and len(rows):
            share = (1 - self.momentum) * strong[columns] * np.exp(-_DOUBT * np.maximum(shortfall, 0))
            self._pool.blend(rows, detections.embeddings[columns], share[:, None])

    def _hidden(
        self, matching: Matching, pairs: Overlaps, centres: np.ndarray, strong: np.ndarray
    ) -> np.ndarray:
        """The indices, perhaps repeated, of the missed tracks that are taken to be behind a detection."""
        pool = self._pool
        recent = matching.free_tracks & (pool.seen >= pool.frame - self.max_hidden * self.fps)
        (near,) = (recent[pairs.rows] & strong[pairs.columns]).nonzero()
        rows, iou = pairs.rows[near], pairs.iou[near]
        if not len(near):
            return rows
        states, front = pool.states.take(rows, axis=0), centres.take(pairs.columns[near], axis=0)
        width, height = states[:, POSITION, 2], states[:, POSITION, 3]
        covered = iou / (1 + iou) * (1 + front[:, 2] * front[:, 3] / (width * height)) > _HIDDEN_COVER
        located = states[:, POSITION_VARIANCE, 0] < (_HIDDEN_ERROR * width) ** 2
        return rows[covered & located & (pool.seen[rows] - pool.born[rows] > _HIDDEN_AGE)]

    def _start_tracks(self, matching: Matching, pairs: Overlaps, detections: Detections) -> None:
        pool, (rows, columns, iou) = self._pool, pairs
        fresh = matching.free_detections & (detections.scores > self.score_threshold)
        if np.count_nonzero(fresh):
            rivals = ~matching.free_tracks[rows] & (pool.labels[rows] == detections.labels[columns])
            fresh[columns[rivals & (iou > _DUPLICATE_IOU)]] = False
            pool.add(detections, fresh.nonzero()[0])
            sure = (pool.scores > _SURE * self.score_threshold) | (pool.frame == 0)
            pool.confirm(sure & (pool.born == pool.frame))
