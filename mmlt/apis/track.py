"""Tracking sources to result files and videos."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmlt.apis.inference import Tracker
from mmlt.core.association.offline import refine
from mmlt.core.errors import MmltError
from mmlt.core.formats import ResultFiles, VideoInfo, find_sequences, write_submission
from mmlt.core.formats.layouts import find_layouts
from mmlt.core.media import IMAGE_SUFFIXES, list_files
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Tracks
from mmlt.core.video import Picture, Source, TrackPainter, VideoWriter, is_live, open_source
from mmlt.core.video.images import decoded
from mmlt.core.video.writer import comment_of

logger = logging.getLogger(__name__)

Clip = str | int | Path | VideoSequence

_SIGNATURE = 'Tracks drawn by mmlt'


def track(
    checkpoint: str | Path | Tracker,
    source: str | int | Path,
    out: str | Path,
    *,
    split: str = 'all',
    association: str | Mapping[str, Any] | None = None,
    offline: bool = False,
    video: bool = False,
    fps: float | None = None,
    device: str | None = None,
    dialect: str | None = None,
    frame_offset: int = 0,
) -> list[Path]:
    """Track a source and write ``<name>.txt`` for each video in it. Ctrl-C keeps what is done.

    Args:
        checkpoint: A checkpoint, a file from ``mmlt export``, or a loaded tracker.
        source: A sequence, a folder searched for sequences, a video, a folder of images, a camera index or
            a stream URL.
        out: The folder to write to. Sequences without ground truth also get a submission zip.
        split: The frames to use of each sequence.
        association: As for `Tracker`, unless ``checkpoint`` is one.
        offline: Afterwards, link broken tracks and fill their gaps.
        video: Also draw the tracks on ``<name>.mp4``.
        fps: Replaces the frame rate that the source states.
        device: As for `Tracker`, unless ``checkpoint`` is one.
        dialect: As for `find_sequences`.
        frame_offset: As for `find_sequences`.

    Returns:
        The files written.
    """
    if offline and video and is_live(source):
        raise MmltError(
            'A live source cannot be read again to draw offline tracks. Drop --offline or --video.'
        )
    sequences = _sequences_in(source, split, dialect, frame_offset)
    tracker = checkpoint if isinstance(checkpoint, Tracker) else Tracker(checkpoint, association, device)
    clips: list[Clip] = [*sequences] or [source]
    written = [path for clip in clips for path in _track_clip(tracker, clip, Path(out), fps, offline, video)]
    if entries := [s for s in sequences if s.annotations is None]:
        written.append(write_submission(out, entries))
        logger.info(f'Packed the results for submission as {written[-1]}.')
    return written


def _sequences_in(
    source: str | int | Path, split: str, dialect: str | None, offset: int
) -> list[VideoSequence]:
    """The sequences that ``source`` names, if any. Mistakes show here, before the slow load of a model."""
    if not is_live(source):
        path = Path(str(source))
        is_images = list_files(path, IMAGE_SUFFIXES) and not find_layouts(path.absolute())
        if path.suffix.lower() == '.zip' or (path.is_dir() and not is_images):
            sequences = find_sequences(path, split, dialect, offset)
            for sequence in sequences:
                if not sequence.has_images:
                    sequence.image_path(0)  # raises, with the remedy
            return sequences
        if not path.exists():
            open_source(path)  # likewise
    if split != 'all':
        raise MmltError('--split applies to sequences. Videos, image folders and streams are tracked whole.')
    return []


def _track_clip(
    tracker: Tracker, clip: Clip, out: Path, fps: float | None, offline: bool, video: bool
) -> list[Path]:
    first = clip.frames.start if isinstance(clip, VideoSequence) else 0
    with open_source(clip, fps) as source:
        results = out / f'{source.name}.txt'
        film = _film_path(out, source.name, clip) if video else None
        history: list[Tracks] = []
        done, start = 0, time.perf_counter()
        stream = _filmed(tracker, source, film) if film and not offline else tracker.track(source)
        info = VideoInfo(source.name, source.name, tracker.classes, source.fps)
        with ResultFiles(out, info) as writer, closing(stream):
            try:
                for tracks in tqdm(stream, source.name, source.length, unit='frame', disable=None):
                    writer.write(first + done, (first + done) / source.fps, tracks)
                    done += 1
                    if offline:
                        history.append(tracks)
            except KeyboardInterrupt:
                logger.warning(f'{source.name}: stopped after {done} frames, which are in {results}.')
                if not (offline and source.live):  # nothing else ends a camera
                    raise
    logger.info(
        f'{source.name}: {done} frames at {done / (time.perf_counter() - start):.1f}/s, to {results}.'
    )
    if offline:
        table = refine(BoxTable.from_tracks(range(first, first + len(history)), history), source.fps)
        with ResultFiles(out, info) as writer:
            writer.write_table(table)
        if film:
            with open_source(clip, source.fps) as again, VideoWriter(film, source.fps, _SIGNATURE) as reel:
                painter = TrackPainter(tracker.classes)
                for frame, image in enumerate(
                    tqdm(again, film.name, done, unit='frame', disable=None), first
                ):
                    reel.write(painter.draw(image, table.at(frame)))
    return [results, film] if film else [results]


def _filmed(tracker: Tracker, source: Source, path: Path) -> Generator[Tracks, None, None]:
    """``tracker.track(source)``, drawing each frame's tracks on a video as they pass."""
    tapped, painter = _Tapped(source), TrackPainter(tracker.classes)
    with VideoWriter(path, source.fps, _SIGNATURE) as reel, closing(tracker.track(tapped)) as stream:
        for tracks in stream:
            reel.write(painter.draw(decoded(tapped.kept.popleft(), source.size), tracks))
            yield tracks


def _film_path(out: Path, name: str, clip: Clip) -> Path:
    """Where to draw a clip. Only a video drawn earlier is replaced, and never the clip itself."""
    source = Path(clip) if isinstance(clip, str | Path) and not is_live(clip) else None
    for path in out / f'{name}.mp4', out / f'{name}.tracked.mp4':
        if not path.exists() or (comment_of(path) == _SIGNATURE and not (source and path.samefile(source))):
            return path
    raise MmltError(f'{path} exists, and mmlt did not draw it. Move it, or write to another folder.')


class _Tapped(Source):
    """A source that also keeps the frames that it hands out, since tracking reads ahead of its results."""

    def __init__(self, source: Source) -> None:
        self.name, self.size, self.fps, self.live = source.name, source.size, source.fps, source.live
        self._source = source
        self.kept: deque[Picture] = deque()

    def _pictures_in_order(self) -> Iterator[Picture]:
        for frame, _, _ in self._source.frames():
            self.kept.append(frame)
            yield frame
