"""Tracking from detection files. Needs no images, and torch only for mmdet's trackers."""

import logging
from collections.abc import Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmlt.core.association import Associator, build_associator
from mmlt.core.association.offline import refine
from mmlt.core.association.replay import SequenceDetections
from mmlt.core.camera import read_thumbnail
from mmlt.core.errors import MmltError
from mmlt.core.formats import (
    ResultFiles,
    VideoInfo,
    find_results,
    find_sequences,
    read_detections,
    write_submission,
)
from mmlt.core.formats.npz import read_npz
from mmlt.core.sequence import Split, VideoSequence
from mmlt.core.structures import BoxTable, Detections
from mmlt.core.video.prefetch import batches

logger = logging.getLogger(__name__)

_READ_AHEAD = 32  # frames


def associate(
    data: str | Path,
    detections: str | Path,
    out: str | Path,
    *,
    split: Split = 'all',
    association: Mapping[str, Any] | None = None,
    offline: bool = False,
    dialect: str | None = None,
    frame_offset: int = 0,
    input_frame_offset: int = 0,
) -> list[Path]:
    """Turn detections into tracks, and write ``<sequence>.txt`` for each sequence.

    Args:
        data: A sequence, or a folder searched for sequences. Frames, if present, give the camera's motion.
        detections: A folder of ``<sequence>.txt``, the file of a single sequence, or an ``.npz`` archive.
        out: The folder to write to. Sequences without ground truth also get a submission zip.
        split: The frames to use of each sequence.
        association: Settings; by default those of ``fusion``.
        offline: Afterwards, link broken tracks and fill their gaps.
        dialect: As for `find_sequences`.
        frame_offset: As for `find_sequences`.
        input_frame_offset: Added to the frame numbers of the detections.

    Returns:
        The files written.
    """
    settings = association or {}
    sequences = find_sequences(data, split, dialect, frame_offset)
    sources = detection_files(Path(detections), sequences)
    written = [Path(out, f'{sequence.name}.txt') for sequence in sequences]
    for source, target in zip(sources, written, strict=True):
        if target.resolve().parent in (source.parent.resolve(), source.resolve().parent) and not _is_npz(
            source
        ):
            raise MmltError(f'{out} holds the detections, which results would replace. Choose another --out.')
    for sequence, source, target in zip(sequences, sources, written, strict=True):
        associator = build_associator(settings, sequence.fps)
        recording = read_recording(sequence, source, associator.uses_images, input_frame_offset)
        table = tracks_of(recording, settings, offline, progress=True)
        with ResultFiles(Path(out), VideoInfo.of_sequence(sequence)) as files:
            files.write_table(table)
        logger.info(f'{sequence.name}: {len(set(table.ids))} tracks, to {target}.')
        if not len(table):
            logger.warning(f'{sequence.name}: {_why_empty(recording, associator)}')
    if entries := [sequence for sequence in sequences if sequence.annotations is None]:
        written.append(write_submission(out, entries))
    return written


def detection_files(path: Path, sequences: list[VideoSequence]) -> list[Path]:
    """The file of each sequence, given a folder, an archive or one sequence's file."""
    if not path.is_file() and not _is_npz(path):
        return [find_results(path, sequence) for sequence in sequences]
    if len(sequences) > 1 and not _is_npz(path):
        raise MmltError(f'{path} is one file for {len(sequences)} sequences. Pass a folder of detections.')
    return [path] * len(sequences)


def read_recording(
    sequence: VideoSequence, path: Path, camera: bool, frame_offset: int = 0
) -> SequenceDetections:
    """The detections of the frames in use and, if ``camera`` is set and there are images, its motion."""
    if _is_npz(path):
        frames, detections = read_npz(path, sequence, frame_offset)
    else:
        table = read_detections(path, sequence, frame_offset)
        frames, detections = table.frames, Detections(table.boxes, table.scores, table.labels)
    used = (frames >= sequence.frames.start) & (sequence.open_ended | (frames < sequence.frames.stop))
    used &= detections.labels >= 0
    recording = SequenceDetections(sequence, frames[used], detections[used])
    if not (camera and sequence.has_images):
        return recording
    views = chain.from_iterable(batches(sequence.frames, partial(read_thumbnail, sequence), _READ_AHEAD))
    return recording.with_motions(
        tqdm(views, 'Camera motion', len(sequence.frames), unit='frame', disable=None)
    )


def tracks_of(
    recording: SequenceDetections, settings: Mapping[str, Any], offline: bool, progress: bool = False
) -> BoxTable:
    """Associate a recording, and refine the tracks if ``offline``."""
    fps = recording.sequence.fps
    table = recording.replay(build_associator(settings, fps), progress)
    return refine(table, fps) if offline else table


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == '.npz'


def _why_empty(recording: SequenceDetections, associator: Associator) -> str:
    if not len(recording.frames):
        return 'no detection is in the frames in use. Number frames as in the full sequence.'
    return (
        f'the best detection scores {recording.detections.scores.max():.2f}, and tracks start above '
        f'{associator.score_threshold}. Try --set score_threshold=VALUE, or `mmlt tune`.'
    )
