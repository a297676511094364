"""The constants of ``fusion``, which ``python -m benchmarks.fit_identity`` fits."""

from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    """Every fitted constant. All are positive.

    Lengths are in the track's own widths and heights, and times are in seconds. The gain of a match is on the
    scale of log odds, and a pair is matched only if its gain is positive.
    """

    # The Kalman filter's standard deviations, before they are scaled to the video.
    measurement_noise: float = 0.035
    weak_noise: float = (
        1.8  # The log of that noise rises by this for each unit of confidence that is lacking.
    )
    position_noise: float = 0.035
    size_noise: float = 0.07
    velocity_noise: float = 0.06
    agility: float = 2.3  # The velocity's noise for each unit by which the filter has lately lagged.
    initial_speed: float = 0.5
    speed_spread: float = 2.8  # Times the video's mean speed, it is added to `initial_speed`.
    usual_residual: float = 0.62  # The noise is scaled until the mean residual is this many deviations.

    # The gain of a match: `match`, plus or minus each of these times its cue.
    match: float = 11.2
    overlap: float = 4.6
    history: float = 0.8
    track_confidence: float = 4.2
    sideways_residual: float = 0.64
    bottom_residual: float = 2.35
    height_residual: float = 1.8
    uncertainty: float = 1.05
    confidence_change: float = 4.8
    weakness: float = 19.0
    weak_below: float = 0.7
    shadow: float = 2.6
    lost_in_view: float = 1.9
    lost_time: float = 1.95

    # Appearance. The margins are in standard deviations of the distance between embeddings.
    appearance: float = 0.72
    tracked_margin: float = 1.05
    lost_margin: float = 2.25
    stranger_margin: float = 4.1
    return_distance: float = 1.2
    return_time: float = 2.3

    # Starting a track.
    confirmation: float = 0.14
    shadow_evidence: float = 0.37
    duplicate_iou: float = 0.68

    # Reporting a track, and one that is hidden.
    smoothing: float = 0.6
    smoothing_lag: float = 0.06
    hidden_error: float = 0.155
    hidden_cover: float = 3.5
    hidden_confidence: float = 3.1
    hidden_return_rate: float = 3.5

    def as_record(self) -> np.void:
        """The same as a NumPy record, which compiled functions take far more quickly than a tuple."""
        return np.array([tuple(self)], [(name, np.float64) for name in self._fields])[0]
