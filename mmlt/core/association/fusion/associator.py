"""The default associator: motion, scores and appearance, weighed by what each is worth in this video."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mmlt.core.assignment import assign
from mmlt.core.association.base import Associator, register_associator, setting
from mmlt.core.association.fusion import appearance, cues, lifecycle, motion
from mmlt.core.association.fusion.clock import Clock
from mmlt.core.association.fusion.model import Model
from mmlt.core.association.fusion.scores import FLOOR, ScoreScale
from mmlt.core.association.fusion.state import DETECTION, NONE, SCENE, TRACK, WIDTH
from mmlt.core.association.pool import matched_embeddings
from mmlt.core.boxes import Overlaps, overlaps, to_centres
from mmlt.core.camera import CameraFollower, View, common_shift
from mmlt.core.limits import MAX_FRAME_OVERLAPS
from mmlt.core.structures import Detections, Tracks

_MAX_LOST = 2.0  # Seconds for which a lost track is sought by its motion, unless `max_lost` is set,
_MAX_REMEMBERED = 10.0  # and by its appearance.
_LEAST_CONFIDENCE = 0.05
_REMATCH_SHIFT = 0.05  # A shift of the camera by this many box widths calls for a new match.
_ROUNDING = 1.0001  # Lets a limit in seconds include the frame that falls exactly on it.


@register_associator('fusion')
@dataclass(kw_only=True, eq=False)
class FusionAssociator(Associator):
    """Matches tracks with detections by one gain that sums all cues, and learns their scales as it goes.

    Attributes:
        score_threshold: A detection must score above this to start a track; None to adapt to the detector.
        low_score: Detections that score this or less are ignored; None for a probability of 0.1.
        min_iou: The least overlap of a track with a confident detection in the first round.
        weak_iou: The same for the other detections.
        reach: How far an object may leap in the second round; 0 for not at all.
        appearance_weight: The weight of embeddings; 0 ignores them.
        momentum: The share of a track's embedding that is kept at a match; None to average over a second.
        agility: How fast a track's velocity follows a change of course.
        max_lost: Seconds for which an unseen track can still be matched; None for 2, or 10 by appearance.
        max_hidden: Seconds for which a track behind another object may be reported, with a score of 0.
        camera: Whether to make up for the camera's motion, from the frames or else from the boxes.
    """

    model: ClassVar[Model] = Model()
    search_space: ClassVar = {
        **Associator.search_space,
        'max_hidden': (0.0, 0.2, 0.5, 1.0),
        'appearance_weight': (0.0, 0.5, 1.1, 2.0),
        'agility': (0.1, 0.33, 0.6, 1.0),
        'max_lost': (0.5, 1.0, 2.0, 4.0),
        'weak_iou': (0.0, 0.4, 0.6),
        'min_iou': (0.0, 0.1, 0.25),
        'reach': (0.0, 2.0, 4.0),
    }

    score_threshold: float | None = setting(None, low=-math.inf)  # type: ignore[assignment]
    low_score: float | None = setting(None, low=-math.inf)
    min_iou: float = setting(0.0, high=1)
    weak_iou: float = setting(0.0, high=1)
    reach: float = setting(2.0)
    appearance_weight: float = setting(1.1)
    momentum: float | None = setting(None, high=1)
    agility: float = setting(0.33)
    max_lost: float | None = setting(None)
    max_hidden: float = setting(0.5)
    camera: bool = True

    @property
    def min_score(self) -> float:
        if self._floor is not None:
            return self._floor
        return FLOOR if self.score_threshold is None else min(FLOOR, self.score_threshold / 2)

    @property
    def start_score(self) -> float:
        return self._scale.start_score

    @property
    def uses_images(self) -> bool:
        return self.camera

    @property
    def wants_appearance(self) -> bool:
        return self.appearance_weight > 0

    @property
    def is_idle(self) -> bool:
        return not len(self._tracks)

    def accepts(self, scores: np.ndarray) -> np.ndarray:
        return np.isfinite(scores)  # Which are too low is known only once their scale is.

    def reset(self) -> None:
        # These two settings are relative to their defaults.
        self._model = self.model._replace(
            agility=self.model.agility * self.agility / FusionAssociator.agility,
            appearance=self.model.appearance * self.appearance_weight / FusionAssociator.appearance_weight,
        ).as_record()
        self._floor = self.low_score  # It never lies above the threshold.
        if self.low_score is not None and self.score_threshold is not None:
            self._floor = min(self.low_score, self.score_threshold)
        self._scale = ScoreScale(self.score_threshold, self._floor)
        self._follower = CameraFollower()
        self._scene = np.zeros(1, SCENE)[0]
        self._scene['return_rate'] = lifecycle.USUAL_RETURN_RATE
        self._scene['losses'] = lifecycle.ASSUMED_LOSSES
        self._moments = appearance.initial_moments()
        self._tracks = np.zeros(0, TRACK)
        self._embeddings = np.zeros((0, 0), np.float32)
        self._clock = Clock(self.fps)

    def step(self, detections: Detections, image: View | None, elapsed: float) -> Tracks:
        if not self.is_idle:  # Callers may skip empty frames while it is idle.
            self._clock.tick(elapsed)
        elapsed *= self._clock.pace
        detections, found = self._read(detections)
        embeddings = self._usable_embeddings(detections, found)
        neighbours = overlaps(detections.boxes, detections.boxes)
        cues.note_neighbours(found, *neighbours)

        # Predict, drop the tracks that have been lost for too long, and follow the camera.
        motion.predict(self._model, self._scene, self._tracks, elapsed)
        self._keep(self._tracks['unseen'] <= self._clock.including_next_frame(self._memory))
        matrix = self._follower.follow(image, detections) if self.camera else None
        if matrix is not None:
            motion.follow_camera(self._tracks, np.ascontiguousarray(matrix, np.float64))

        # The first round. Where no picture tells how the camera moved, its matches do, and it may be redone.
        candidates = self._match(detections, found, embeddings, elapsed)
        if self.camera and matrix is None and self._follow_boxes(found, elapsed):
            candidates = self._match(detections, found, embeddings, elapsed)

        # The second round, for objects that have leapt or come back.
        newcomers = self._newcomers(found, neighbours)
        if len(newcomers):
            self._match_leftovers(found, embeddings, newcomers)
            newcomers = self._newcomers(found, neighbours)

        # Update the tracks and what is known of the video, and start new tracks.
        motion.correct(self._model, self._scene, self._tracks, found)
        cues.note_occlusion(self._tracks, found, candidates.rows, candidates.columns)
        lifecycle.count_hits_and_misses(self._model, self._scene, self._tracks, found, elapsed)
        if len(newcomers):
            self._start(found, newcomers)
        if embeddings.shape[1]:
            kept = math.exp(-elapsed) if self.momentum is None else float(self.momentum)
            appearance.learn(self._moments, self._tracks, self._embeddings, found, embeddings)
            appearance.blend(self._tracks, self._embeddings, found, embeddings, kept)
        return self._report(detections, found)

    @property
    def _search_time(self) -> float:
        """For how long a missed track is sought by its motion, on the model's clock."""
        return _MAX_LOST if self.max_lost is None else self.max_lost * self._clock.pace

    @property
    def _memory(self) -> float:
        """For how long a missed track is kept, on the model's clock."""
        has_appearance = self.max_lost is None and self._embeddings.shape[1]
        return _MAX_REMEMBERED if has_appearance else self._search_time

    def _read(self, detections: Detections) -> tuple[Detections, np.ndarray]:
        """The detections that are worth matching, and their records."""
        confidence, raw_confidence = self._scale.read(detections.scores)
        (kept,) = (confidence > _LEAST_CONFIDENCE).nonzero()
        if len(kept) < len(detections):
            detections, confidence, raw_confidence = detections[kept], confidence[kept], raw_confidence[kept]
        found = np.zeros(len(kept), DETECTION)
        found['box'], found['label'] = to_centres(detections.boxes), detections.labels
        found['confidence'], found['raw_confidence'] = confidence, raw_confidence
        motion.fill_noise(self._model, self._scene, found)
        return detections, found

    def _usable_embeddings(self, detections: Detections, found: np.ndarray) -> np.ndarray:
        """(N, D) unit vectors where ``found`` gets ``has_embedding``. D is 0 if none are given or wanted."""
        if detections.embeddings is None or not self.appearance_weight or not len(found):
            return np.empty((len(found), 0), np.float32)
        embeddings = np.ascontiguousarray(detections.embeddings, np.float32)
        lengths = np.sqrt(np.vecdot(embeddings, embeddings))
        found['has_embedding'] = is_usable = (lengths > 0) & (lengths < np.inf)
        if embeddings.shape[1] != self._embeddings.shape[1]:
            self._embeddings = np.zeros((len(self._tracks), embeddings.shape[1]), np.float32)
            self._tracks['embedding_weight'] = 0
        return embeddings / np.where(is_usable, lengths, 1)[:, None]

    def _match(
        self,
        detections: Detections,
        found: np.ndarray,
        embeddings: np.ndarray,
        elapsed: float,
    ) -> Overlaps:
        """The first round: match each track among the detections in its gate. Returns all such pairs."""
        model, tracks = self._model, self._tracks
        gates = np.empty((len(tracks), 4))
        cues.fill_gates(tracks, self._clock.including_next_frame(self._search_time), gates)
        candidates = overlaps(gates, detections.boxes)
        rows, columns = candidates.rows, candidates.columns
        gains = np.empty(len(rows))
        least_ious = float(self.min_iou), float(self.weak_iou)
        cues.fill_box_gains(model, tracks, found, rows, columns, elapsed, *least_ious, gains)
        if embeddings.shape[1]:
            appearance.add_match_gains(
                model, self._moments, tracks, self._embeddings, found, embeddings, rows, columns, gains
            )
        chosen = assign(rows, columns, gains, (len(tracks), len(found)))
        cues.pair_up(tracks, found, rows[chosen], columns[chosen], is_leap=False)
        return candidates

    def _follow_boxes(self, found: np.ndarray, elapsed: float) -> bool:
        """Shift the tracks by what the best matches have in common. True if that calls for a new match."""
        residuals = np.empty((len(self._tracks), 3))
        count = motion.steady_residuals(self._tracks, found, residuals)
        offsets, widths = residuals[:count, :WIDTH], residuals[:count, WIDTH]
        shift = common_shift(offsets)
        motion.follow_shift(self._tracks, found, shift, elapsed)
        return count > 0 and math.hypot(*shift.tolist()) > _REMATCH_SHIFT * float(widths.sum()) / count

    def _newcomers(self, found: np.ndarray, neighbours: Overlaps) -> np.ndarray:
        """The indices of the detections that would start tracks."""
        is_new = np.empty(len(found), bool)
        lifecycle.mark_newcomers(self._model, found, *neighbours, is_new)
        return is_new.nonzero()[0]

    def _match_leftovers(self, found: np.ndarray, embeddings: np.ndarray, newcomers: np.ndarray) -> None:
        """The second round, of each free track with each detection that would otherwise start a new one."""
        tracks = self._tracks
        (free,) = (tracks['detection'] == NONE).nonzero()
        most_tracks = 2 * MAX_FRAME_OVERLAPS // len(newcomers)
        if len(free) > most_tracks:  # After a cut in a huge crowd, only the latest seen take part.
            latest_first = tracks['unseen'][free].argsort()
            free = np.sort(free[latest_first[:most_tracks]])
        gains, returns = np.empty((2, len(free), len(newcomers)))
        cues.fill_leap_gains(self._model, tracks, found, free, newcomers, float(self.reach), gains, returns)
        if embeddings.shape[1]:
            appearance.add_return_gains(
                self._model, self._moments, self._embeddings, embeddings, free, newcomers, returns
            )
            gains = np.maximum(gains, returns)
        rows, columns = np.divmod(np.flatnonzero(gains > 0), len(newcomers))  # quicker than `nonzero`
        if len(rows):
            chosen = assign(rows, columns, gains[rows, columns], (len(free), len(newcomers)))
            cues.pair_up(tracks, found, free[rows[chosen]], newcomers[columns[chosen]], is_leap=True)

    def _start(self, found: np.ndarray, newcomers: np.ndarray) -> None:
        count = len(self._tracks)
        tracks = np.zeros(count + len(newcomers), TRACK)
        tracks[:count] = self._tracks
        lifecycle.start(self._model, self._scene, tracks[count:], found, newcomers)
        motion.start(self._model, self._scene, tracks[count:], found)
        blank = np.zeros((len(newcomers), self._embeddings.shape[1]), np.float32)
        self._tracks, self._embeddings = tracks, np.concatenate([self._embeddings, blank])

    def _keep(self, mask: np.ndarray) -> None:
        if np.count_nonzero(mask) < len(mask):
            self._tracks = self._tracks.compress(mask)
            self._embeddings = self._embeddings.compress(mask, axis=0)

    def _report(self, detections: Detections, found: np.ndarray) -> Tracks:
        """Confirm, report and end tracks."""
        # Without real scores, a prediction could not be told from a detection that scores 0.
        max_hidden = 0.0 if self._scale.is_flags else self.max_hidden * self._clock.pace
        limits = max_hidden * _ROUNDING, self._memory * _ROUNDING
        tracks = self._tracks
        is_shown, is_kept = np.empty((2, len(tracks)), bool)
        lifecycle.confirm_and_select(self._model, self._scene, tracks, found, *limits, is_shown, is_kept)
        shown = tracks.compress(is_shown)
        self._keep(is_kept)

        boxes, scores = np.empty((len(shown), 4)), np.empty(len(shown))
        lifecycle.fill_report(self._model, shown, found, detections.scores, boxes, scores)
        embeddings = matched_embeddings(detections, shown['detection'])
        return Tracks(boxes, shown['id'].copy(), scores, shown['label'].copy(), embeddings)
