"""Which frame of a video each frame number of MOT text means.

CVAT numbers an export's rows by their place in it, and records neither the task's frame step nor its start.
All that shows is that the rows stop before the video does.
"""

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.footage import VideoFootage
from mmlt.core.formats.rows import Rows

_SLACK = 2  # frames by which two programs may disagree on a video's length


def spread_rows(rows: Rows, step: int, offset: int) -> int:
    """Renumber rows that count every ``step``-th frame as the video's, and return the start frame."""
    # The offset is the start frame, but for the part of it that makes a file's frame 0 its frame 1.
    first = max(0, min(offset, int(rows.frames.min())))
    rows.frames = first + (rows.frames - first) * step
    return first


def check_length(rows: Rows, footage: VideoFootage, stated_length: int, from_cvat: bool) -> None:
    """Refuse rows that seem to count only some frames of their video."""
    length, last = int(footage.frames[-1]) + 1, stated_length or int(rows.frames.max()) + 1
    is_short = length - last > _SLACK if stated_length else from_cvat and _stop_early(rows, footage, length)
    if not is_short:
        return
    step = round(length / last)
    likely = f'A frame step of {step} is the likely cause. ' if step > 1 else ''
    raise MmltError(
        f'{rows.path} ends at frame {last}, but {footage.video} has {length} frames. {likely}CVAT renumbers '
        'the rows of a task with a frame step, a start frame or deleted frames, and those of a single job. '
        'Export the task as "CVAT for video", which records these, or with its images. Or pass --frame-step '
        f'{step if step > 1 else "N"}, and --frame-offset for a start frame. If the rows do count every '
        'frame of the video, pass --frame-step 1.'
    )


def _stop_early(rows: Rows, footage: VideoFootage, length: int) -> bool:
    """Whether the rows end sooner than their objects' leaving the picture explains."""
    last = int(rows.frames.max()) + 1
    boxes = rows.boxes()[rows.frames == last - 1]
    is_inside = (boxes[:, :2] > 1) & (boxes[:, 2:] < np.subtract(footage.size, 1))
    in_mid_picture = is_inside.all(axis=1).sum()
    if in_mid_picture > 1:  # Several objects seldom vanish at once.
        return last < length
    if not in_mid_picture and 2 * last > length + _SLACK:  # They left, and no frame step would fit.
        return False
    return length - last > max(_SLACK, length // 10)
