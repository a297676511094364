"""Parts of a video, as fractions of its frames. It imports no array library, so that options can use it."""

import math

from mmlt.core.errors import MmltError

Split = str | tuple[float, float]
SPLITS = {'all': (0.0, 1.0), 'first-half': (0.0, 0.5), 'second-half': (0.5, 1.0)}


def split_bounds(split: Split) -> tuple[float, float]:
    """The (start, stop) fractions of one of `SPLITS`, of a pair, or of text like ``0:0.8``.

    Example:
        >>> split_bounds('0.8:')
        (0.8, 1.0)
    """
    try:
        if not isinstance(split, str):
            start, stop = map(float, split)
        elif split in SPLITS:
            start, stop = SPLITS[split]
        else:
            first, last = split.split(':')
            start, stop = float(first or 0), float(last or 1)
    except (TypeError, ValueError):
        start = stop = math.nan
    if not 0 <= start < stop <= 1:
        raise MmltError(f'There is no split {split!r}. Use {", ".join(SPLITS)}, or fractions like 0:0.8.')
    return start, stop


def split_frames(frames: range, split: Split) -> range:
    """The part of ``frames`` in a split. Both bounds are floored, so neighbouring splits share no frame.

    Example:
        >>> split_frames(range(101), 'second-half')
        range(50, 101)
    """
    # Rounding first keeps 0.29 * 100 from flooring to 28.
    start, stop = (math.floor(round(bound * len(frames), 6)) for bound in split_bounds(split))
    part = frames[start:stop]
    return range(part.start, min(part.stop, frames.stop), part.step)
