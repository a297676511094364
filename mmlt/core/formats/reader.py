"""Turning the files of a sequence into a `VideoSequence`."""

import configparser
import logging
import math
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from mmlt.core.dialects import DIALECTS, Dialect, dialect_named
from mmlt.core.errors import MmltError
from mmlt.core.formats.annotations import guess_dialect, read_annotations, with_labels
from mmlt.core.formats.footage import ImageFolder, VideoFootage
from mmlt.core.formats.layouts import Layout, find_layouts
from mmlt.core.formats.rows import Rows
from mmlt.core.formats.text import read_text
from mmlt.core.limits import MAX_FRAMES, check_image_size, check_limit
from mmlt.core.media import ASSUMED_FPS, IMAGE_SUFFIXES, list_files
from mmlt.core.sequence import Split, VideoSequence

logger = logging.getLogger(__name__)


class ReadOptions(TypedDict, total=False):
    """How to read data, as keyword arguments of `find_sequences`, which describes them."""

    dialect: str | None
    frame_offset: int
    fps: float | None


def find_sequences(
    path: str | Path,
    split: Split = 'all',
    dialect: str | None = None,
    frame_offset: int = 0,
    fps: float | None = None,
) -> list[VideoSequence]:
    """Read the sequences at or under ``path``, sorted by name.

    Args:
        path: A sequence, a zip, or a folder that is searched for both.
        split: The frames to use; see `VideoSequence.split`.
        dialect: One of `DIALECTS`. By default it follows from the layout, the names and the columns.
        frame_offset: Added to the frame numbers of the annotations, to make the first frame 1.
        fps: Replaces the frame rate that the data states.
    """
    chosen = dialect_named(dialect) if dialect else None
    if not Path(path).exists():
        raise MmltError(f'{path} does not exist. Pass a sequence, or a folder that holds sequences.')
    layouts = find_layouts(Path(os.path.abspath(path)))  # noqa: PTH100 (a link keeps its own name)
    if not layouts:
        raise MmltError(
            f'{path} holds no sequence. A sequence is a folder or zip with gt/gt.txt, img1/ or seqinfo.ini; '
            'VisDrone has annotations/ beside sequences/.'
        )
    sequences = [_read_sequence(layout, chosen, frame_offset) for layout in layouts]
    counts = Counter(sequence.dialect.name for sequence in sequences)
    found = ', '.join(f'{n} sequence{"s" * (n > 1)} in the {name} dialect' for name, n in counts.items())
    logger.info('%s: %s.', path, found)
    if split != 'all' and (open_ended := [s.name for s in sequences if s.open_ended]):
        logger.warning(
            '%s: split as if the last annotated frame were the last. Set seqLength in seqinfo.ini.',
            ', '.join(open_ended),
        )
    return [replace(sequence, fps=fps or sequence.fps).split(split) for sequence in sequences]


class _Info:
    """The keys of a ``seqinfo.ini``, all of them optional, as is the file."""

    def __init__(self, path: Path) -> None:
        parser = configparser.ConfigParser(
            interpolation=None, strict=False, inline_comment_prefixes=(';', '#')
        )
        lines = read_text(path).splitlines() if path.is_file() else []
        try:
            parser.read_file(map(str.strip, lines), str(path))
        except configparser.Error as error:
            fault = ' '.join(str(error).split())[:300]
            raise MmltError(f'{path}: {fault}. Write [Sequence], then lines of key=value.') from None
        self.path = path
        self._values = {key: value for section in parser.values() for key, value in section.items()}

    def text(self, key: str) -> str:
        return self._values.get(key.lower(), '').strip('"\'')

    def number(self, key: str) -> float:
        """A value that is not negative; 0 if it is missing."""
        try:
            value = float(self.text(key) or 0)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise MmltError(f'{self.path}: {key} is {self.text(key)!r}. Write a positive number.')
        return value


def _read_sequence(layout: Layout, dialect: Dialect | None, offset: int) -> VideoSequence:
    info = _Info(layout.folder / 'seqinfo.ini')
    rows = Rows(layout.annotations, offset) if layout.annotations else None
    dialect = dialect or _find_dialect(layout, info, rows)
    if not dialect.classes:
        dialect = with_labels(dialect, layout.labels)

    footage = _find_footage(layout, info, None if rows is None else offset)
    frames = footage.frames if footage else range(0)
    if stated := int(info.number('seqLength')):
        # Where the images begin mid-sequence, seqLength may count them or all frames.
        frames = range(frames.start, frames.start + stated if frames.stop > stated else stated)
    open_ended = not frames
    if rows:
        frames = frames or range(int(rows.frames.max()) + 1)
        rows.check_frames(frames)
    check_limit(frames.stop, MAX_FRAMES, f'{layout.path}: the last frame', 'Number the frames from 1.')

    width, height = int(info.number('imWidth')), int(info.number('imHeight'))
    size = (width, height) if width and height else footage.size if footage else None
    if size:
        check_image_size(size, layout.path)
    fps = info.number('frameRate') or (footage.fps if footage else None)
    if footage and not fps:
        logger.info(
            '%s: assuming %g frames a second. Set frameRate in seqinfo.ini.', layout.name, ASSUMED_FPS
        )

    annotations, unscorable = (None, None) if rows is None else read_annotations(rows, dialect)
    return VideoSequence(
        name=layout.name,
        path=layout.path,
        dialect=dialect,
        length=frames.stop,
        frames=frames,
        fps=fps or ASSUMED_FPS,
        size=size,
        classes=dialect.classes,
        annotations=annotations,
        images=footage,
        open_ended=open_ended,
        unscorable=unscorable,
    )


def _find_dialect(layout: Layout, info: _Info, rows: Rows | None) -> Dialect:
    if layout.is_visdrone:
        return DIALECTS['visdrone']
    if layout.labels:
        return DIALECTS['cvat']
    return guess_dialect([info.text('name'), layout.name, *layout.folder.parts[-2:-5:-1]], rows)


def _find_footage(layout: Layout, info: _Info, offset: int | None) -> ImageFolder | VideoFootage | None:
    folder = layout.folder if layout.is_visdrone else layout.folder / (info.text('imDir') or 'img1')
    suffix = info.text('imExt').lower()
    if names := (suffix and list_files(folder, (suffix,))) or list_files(folder, IMAGE_SUFFIXES):
        return ImageFolder(folder, names, offset)
    if video := layout.video():
        logger.info('%s: frames come from %s.', layout.name, video)
        return VideoFootage(video)
    return None
