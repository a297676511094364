"""The constants of offline refinement, which ``python -m benchmarks.fit_identity`` fits."""

from typing import NamedTuple


class Model(NamedTuple):
    """Every fitted constant. All are positive.

    Lengths are in the track's own widths and heights, and times are in seconds. The gain of a link is on the
    scale of log odds, and two pieces are linked only if it is positive.
    """

    # The gain of a link: `link`, plus or minus each of these times its cue.
    link: float = 3.0
    overlap: float = 3.0
    online: float = 5.0
    length: float = 0.8
    confidence: float = 8.0
    turnover: float = 1.0
    gap: float = 1.6
    distance: float = 1.3
    drift: float = 0.7  # The distance expected after a second, for each unit of the video's swerve.
    velocity_change: float = 0.5
    height_change: float = 3.6
    out_of_view: float = 1.5
    appearance: float = 0.3
    neutral_looks: float = 0.6  # From 0 for the usual distance within an object to 1 for that between two.
    stranger_margin: float = 3.0  # In standard deviations of that distance.

    # Finishing.
    least_support: float = 0.3  # Seconds of clear detections that a track needs.
    doubtful: float = 0.76  # A detection of this confidence adds next to nothing to them.
    fill_error: float = 1.2
    smoothing: float = 0.11  # The window in a video of steady walkers.
