"""Which frames a result file covers, so that frames that were never tracked do not count as missed."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.outputs import record_of
from mmlt.core.sequence import VideoSequence
from mmlt.core.splits import Split
from mmlt.core.structures import BoxTable

logger = logging.getLogger(__name__)

_MIN_FRAMES = 20  # In a shorter sequence, a tracker may well see nothing for half of it.


def tracked_part(sequence: VideoSequence, files: Iterable[Path], split: Split = 'all') -> VideoSequence:
    """The sequence with only the frames that mmlt recorded having tracked for ``files``.

    Args:
        sequence: With the frames of ``split`` in use.
        files: Its results, from one or more runs. Those with no record are taken to cover every frame.
        split: What the user asked for. With ``all``, a part is scored as that part. Any other split must have
            been tracked from end to end. A stride is always honoured.
    """
    parts = {file: _tracked_frames(sequence, file, split) for file in files}
    if len(set(parts.values())) > 1:
        each = '; '.join(f'{file} has {_in_words(frames)}' for file, frames in parts.items())
        raise MmltError(f'{each}. Track them alike, or choose frames that all of them have with --split.')
    frames = next(iter(parts.values()), sequence.frames)
    if frames == sequence.frames:
        return sequence
    logger.info('%s: scoring %s, since those were tracked.', sequence.name, _in_words(frames))
    return sequence.with_frames(frames)


def check_coverage(sequence: VideoSequence, file: Path, table: BoxTable, split: Split = 'all') -> None:
    """Refuse results with no record whose rows show that they are of other frames than those in use.

    Args:
        sequence: With the frames in use.
        file: The results.
        table: All their rows.
        split: What the user asked for. ``0:1`` insists on the whole sequence, which ``all`` only assumes.
    """
    length, truth = sequence.length, sequence.annotations
    if not len(table) or truth is None or length < _MIN_FRAMES or _recorded_frames(file, length):
        return
    first, last, middle = int(table.frames[0]), int(table.frames[-1]), length // 2
    targets = truth.frames[truth.labels >= 0]
    busy = np.count_nonzero(np.diff(table.frames)) + 1  # frames that have rows
    covers = f'{file} has rows only for frames {first + 1} to {last + 1} of {length}'
    renumber = (
        'pass --split second-half, and --input-frame-offset bytetrack for the half of ByteTrack and mmdet, '
        'or --input-frame-offset split if frame 1 is the first of the split'
    )
    frames = sequence.frames
    if first < frames.start and last <= min(frames.start + 1, len(frames) + 1) and _fills(busy, targets):
        raise MmltError(f'{covers}, before the split. If they were renumbered from 1, {renumber}.')

    if split == 'all' and sequence.is_whole:
        early, late = np.split(targets, [targets.searchsorted(middle)])
        insist = 'If the tracker saw every frame, pass --split 0:1.'
        if first >= middle and len(early) > len(late) / 4 and _fills(busy, late):
            raise MmltError(f'{covers}, in the second half. Pass --split second-half. {insist}')
        if last <= middle and len(late) > len(early) / 4 and _fills(busy, early):
            raise MmltError(
                f'{covers}. If that is the first half, pass --split first-half. If it is the second, '
                f'renumbered from 1, {renumber}. {insist}'
            )
    stride = int(np.gcd.reduce(table.frames - first))
    if stride > frames.step and last - first >= 10 * stride:
        logger.warning('%s has rows only every %d frames. The frames between count as missed.', file, stride)


def _fills(count: int, targets: np.ndarray) -> bool:
    """Whether rows in ``count`` frames are about what a tracker finds of targets in these (N,) frames."""
    return len(targets) > 0 and count >= 0.75 * (np.count_nonzero(np.diff(targets)) + 1)


def _tracked_frames(sequence: VideoSequence, file: Path, split: Split) -> range:
    wanted = sequence.frames
    recorded = _recorded_frames(file, sequence.length)
    if recorded is None or not wanted:
        return wanted
    shared = _intersection(wanted, recorded)
    is_covered = recorded.start < wanted.start + recorded.step and recorded.stop >= wanted[-1] + 1
    if not shared or not (is_covered or split == 'all'):
        raise MmltError(
            f'{file} was tracked on {_in_words(recorded)}, and the split has {_in_words(wanted)}. Leave out '
            '--split to score the frames that were tracked, or track again.'
        )
    return shared


def _recorded_frames(file: Path, length: int) -> range | None:
    record = record_of(file)
    if record is None or 'frames' not in record.details:
        return None
    if not record.whole:
        raise MmltError(f'{file} is from a run that stopped early, so it lacks some frames. Run it again.')
    if not record.intact:  # Someone has edited or replaced it, so only its rows can tell.
        return None
    frames = record.details['frames']
    return range(frames['first'] - 1, frames['last'] or length, frames['stride'] or 1)


def _intersection(one: range, other: range) -> range:
    step, stop = math.lcm(one.step, other.step), min(one.stop, other.stop)
    later = one[max(0, math.ceil((other.start - one.start) / one.step)) :]
    start = next((frame for frame in later[: step // one.step] if frame in other), stop)
    return range(start, stop, step)


def _in_words(frames: range) -> str:
    stride = f' in steps of {frames.step}' if frames.step > 1 else ''
    return f'frames {frames.start + 1} to {frames.stop}{stride}'
