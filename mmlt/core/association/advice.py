"""Naming the cause when few tracks come out."""

import math

import numpy as np

from mmlt.core.association.base import Associator
from mmlt.core.boxes import area
from mmlt.core.structures import Detections, Tracks

_FEW = 0.2  # Fewer reported boxes than this share of the confident detections call for advice.
_SHORT = 2.0  # So do tracks with fewer boxes than this on average,
_ENOUGH_FRAMES = 10  # once there have been this many frames to tell from.


class Advice:
    """Counts what goes into an associator and what comes out, in constant memory.

    Example:
        >>> from mmlt.core.association import build_associator
        >>> associator = build_associator({'score_threshold': 0.5}, fps=30)
        >>> advice = Advice(associator)
        >>> found = Detections(np.array([[0.0, 0, 40, 100]]), np.array([0.3]), np.array([0]))
        >>> advice.add(found, associator.update(found))
        >>> advice.message()[:59]
        'the best detection scores 0.3, and tracks start above 0.5. '
    """

    def __init__(self, associator: Associator) -> None:
        self._associator = associator
        self._detections = self._with_area = self._confident = self._well_shaped = 0
        self._confident_frames = self._reported = self._last_id = 0
        self._best_score = -math.inf
        self._runs, self._was_empty = 0, True  # Runs of frames that have detections.

    def add(self, detections: Detections, tracks: Tracks) -> None:
        """Take the argument and the result of one call of the associator's `update`."""
        self._reported += len(tracks)
        self._last_id = int(tracks.ids.max(initial=self._last_id))
        self._detections += len(detections)
        self._runs += self._was_empty and len(detections) > 0
        self._was_empty = not len(detections)
        is_finite = np.isfinite(detections.boxes).all(axis=1) & np.isfinite(detections.scores)
        boxes, scores = detections.boxes[is_finite], detections.scores[is_finite]
        has_area = area(boxes) > 0
        self._with_area += int(has_area.sum())
        self._best_score = float(scores[has_area].max(initial=self._best_score))
        confident = boxes[has_area & (scores > self._associator.start_score)]
        self._confident += len(confident)
        self._confident_frames += len(confident) > 0
        self._well_shaped += int(self._associator.reports_shape(confident).sum())

    def message(self) -> str | None:
        """The cause and its remedy, to follow a video's name and a colon; None if the tracks look sound."""
        associator = self._associator
        if not self._detections:
            return 'nothing was detected in the frames in use.'
        if self._with_area < _FEW * self._detections:
            return (
                f'{self._detections - self._with_area:,} of {self._detections:,} boxes are empty or not '
                'finite. Check the order of their columns, and whether they hold corners or sizes.'
            )
        if not self._reported and self._best_score <= associator.start_score:
            return (
                f'the best detection scores {self._best_score:.3g}, and tracks start above '
                f'{associator.start_score:.3g}. Try a lower --set score_threshold=VALUE, or `mmlt tune`.'
            )
        if self._well_shaped < _FEW * self._confident:
            return (
                f'min_area={associator.min_area} and max_aspect={associator.max_aspect} hide most boxes. '
                'Try --set min_area=0 max_aspect=None.'
            )
        if self._confident_frames < _ENOUGH_FRAMES:
            return None if self._reported else 'no object was detected often enough to confirm a track.'
        if self._reported < _FEW * self._well_shaped or self._reported < _SHORT * self._last_id:
            if self._runs > self._confident_frames / 2:
                return 'the detections skip frames. Pass that step as --stride, or use --association fusion.'
            return (
                'detections seldom continue from one frame to the next. They may be false, or the objects '
                'may move too far between frames: check the frame rate and the frame numbers.'
            )
        return None
