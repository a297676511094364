"""The files of one video's results: their names, their formats, and the record of what made them."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.formats.writers import WRITERS, TrackWriter, VideoInfo
from mmlt.core.outputs import OutputTaken, growing_output, output
from mmlt.core.structures import BoxTable, Tracks

logger = logging.getLogger(__name__)


class Timeline(NamedTuple):
    """The frames that were tracked, (F,) and ascending, and their (F,) times in seconds."""

    frames: np.ndarray
    times: np.ndarray

    def at(self, frames: np.ndarray) -> np.ndarray:
        """The times of these frames, or of any between them."""
        return np.interp(frames, self.frames, self.times)


class ResultFiles(AbstractContextManager['ResultFiles']):
    """Writes a video's tracks by the rule of `mmlt.core.outputs`, as MOT text and in any other formats.

    Until the ``with`` block succeeds, the files are ``<name>.partial.*`` and earlier results stay as they
    are. If another video's results have the name, this one's get ``<name>-2``, and so on. A sequence's
    results are found by its name, so there the clash is an error.

    Args:
        folder: Where they go.
        video: What was tracked.
        made_by: The ``model`` and the ``settings``, for the record.
        formats: Names in `WRITERS`.

    Attributes:
        paths: The files, under their final names. The first is the MOT text.
    """

    def __init__(
        self,
        folder: Path,
        video: VideoInfo,
        made_by: Mapping[str, Any] | None = None,
        formats: Iterable[str] = (),
    ) -> None:
        _refuse_annotation_folder(folder)
        self.folder = folder
        self.video = video
        self.paths: list[Path] = []
        self._formats = [WRITERS.named(name) for name in dict.fromkeys(['mot', *formats])]
        frames = video.frames
        self._details = {
            'frames': {'first': frames.start + 1, 'last': frames.stop, 'stride': frames.step},
            'classes': list(video.classes),
            **(made_by or {}),
        }
        self._stack = ExitStack()
        self._scratches: list[Path] = []
        self._writers: list[TrackWriter] = []

    def __enter__(self) -> Self:
        wanted = self.video.name
        for number in count(1):
            self.video = replace(self.video, name=wanted if number == 1 else f'{wanted}-{number}')
            try:
                self._open_writers()
                break
            except OutputTaken:
                if self.video.sequence is not None:
                    raise
        if self.video.name != wanted:
            logger.warning(f'{self.folder} has other results named {wanted}, so these are {self.video.name}.')
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)
        if error[0] is not None and self._scratches[0].exists():
            logger.warning(
                f'{self.video.name}: stopped early. The tracks so far are in {self._scratches[0]}.'
            )

    def write(self, frame: int, time: float, tracks: Tracks) -> None:
        """Add the tracks of the next frame, which is shown at ``time`` seconds."""
        for writer in self._writers:
            writer.write(frame, time, tracks)

    def write_table(self, table: BoxTable, timeline: Timeline | None = None) -> None:
        """Add the tracks of all frames. Without a ``timeline``, times follow from the frame rate."""
        chosen = self.video.frames
        tracked = range(chosen.start, chosen.stop or 0, chosen.step) if timeline is None else timeline.frames
        # The last frame is written even if it is empty, so that a format can tell where tracks end.
        frames = np.union1d(table.frames, np.array(tracked[-1:], np.int64))
        times = frames / self.video.fps if timeline is None else timeline.at(frames)
        for frame, time in zip(frames.tolist(), times.tolist(), strict=True):
            rows = table.at(frame)
            self.write(frame, time, Tracks(rows.boxes, rows.ids, rows.scores, rows.labels))

    def rewrite(self, table: BoxTable, timeline: Timeline) -> None:
        """Replace all tracks with revised ones. Those written so far stay until these are whole."""
        self._close_writers()
        with ExitStack() as stack:
            revised = [stack.enter_context(atomic_path(scratch)) for scratch in self._scratches]
            stack.callback(self._close_writers)
            self._start_writers(revised)
            self.write_table(table, timeline)

    def add_file(self, suffix: str) -> Path:
        """Claim one more file with the same name and the same fate, and return the path to write to."""
        path = self.folder / f'{self.video.name}{suffix}'
        if self.video.live:
            claim = growing_output(path, self.video.source, self._details)
        else:
            claim = output(path, self.video.source, self._details, keep_partial=True)
        scratch = self._stack.enter_context(claim)
        self.paths.append(path)
        return scratch

    def _open_writers(self) -> None:
        """Claim every file before writing to any, so that a refusal leaves nothing behind."""
        self.paths = []
        with ExitStack() as self._stack:
            self._scratches = [self.add_file(writer_type.suffix) for writer_type in self._formats]
            self._stack.callback(self._close_writers)
            self._start_writers(self._scratches)
            self._stack = self._stack.pop_all()

    def _start_writers(self, paths: list[Path]) -> None:
        for writer_type, path in zip(self._formats, paths, strict=True):
            self._writers.append(writer_type(path, self.video))

    def _close_writers(self) -> None:
        while self._writers:
            self._writers.pop().close()


def _refuse_annotation_folder(folder: Path) -> None:
    """A new file there could be read as ground truth."""
    real = folder.resolve()
    is_visdrone = real.name == 'annotations' and (real.parent / 'sequences').is_dir()
    if is_visdrone or (real / 'gt.txt').exists():
        raise MmltError(f'{folder} holds your annotations. Write results to another folder.')
