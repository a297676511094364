"""The constants of ``fusion``, which ``python -m benchmarks.fit_identity`` fits."""

from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    """Every fitted constant. All are positive.

    Lengths are in the track's own widths and heights, and times are in seconds. The gain of a match is on the
    scale of log odds, and a pair is matched only if its gain is positive.
    """

    # The Kalman filter's standard deviations, before they are scaled to the video.
    measurement_noise: float = 0.038
    weak_noise: float = 1.8  # The rise in the log of that noise for each unit of confidence lacking.
    position_noise: float = 0.036
    size_noise: float = 0.057
    velocity_noise: float = 0.059
    agility: float = 2.4  # The velocity's noise for each unit by which the filter has lately lagged.
    initial_speed: float = 0.61
    speed_spread: float = 3.0  # Times the video's mean speed, it is added to `initial_speed`.
    usual_residual: float = 0.63  # The noise is scaled until the mean residual is this many deviations.

    # The gain of a match: `match`, plus or minus each of these times its cue.
    match: float = 12.2
    overlap: float = 4.8
    history: float = 1.1
    track_confidence: float = 5.3
    sideways_residual: float = 0.7
    bottom_residual: float = 2.7
    height_residual: float = 1.3
    uncertainty: float = 1.1
    confidence_change: float = 4.7
    weakness: float = 18.0
    weak_below: float = 0.71
    shadow: float = 3.0
    lost_in_view: float = 2.0
    lost_time: float = 2.1

    # Appearance. The margins are in standard deviations of the distance between embeddings.
    appearance: float = 0.83
    tracked_margin: float = 0.88
    lost_margin: float = 2.4
    stranger_margin: float = 4.3
    return_distance: float = 1.2
    return_time: float = 3.1

    # Starting a track.
    confirmation: float = 0.13
    shadow_evidence: float = 0.36
    duplicate_iou: float = 0.74

    # Reporting a track, and one that is hidden.
    smoothing: float = 0.54
    smoothing_lag: float = 0.057
    hidden_error: float = 0.17
    hidden_cover: float = 5.9
    hidden_confidence: float = 3.5
    hidden_return_rate: float = 4.2

    def as_record(self) -> np.void:
        """The same as a NumPy record, which compiled functions take far more quickly than a tuple."""
        return np.array([tuple(self)], [(name, np.float64) for name in self._fields])[0]
