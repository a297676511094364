"""What a format of annotations must offer."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from mmlt.core.dialects import Dialect
from mmlt.core.media import VIDEO_SUFFIXES, list_files
from mmlt.core.plugins import Plugins
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable


@dataclass(frozen=True)
class Reading:
    """The user's options, and where the search stands. `find_sequences` describes the options.

    Attributes:
        root: The path that the user gave.
        numbers_classes: Whether other sequences have turned out to have classes with only numbers.
        archive: The zip that is being read, if any.
        unpacked: The folder in the cache that holds that zip's files.
    """

    root: Path
    dialect: Dialect | None = None
    frame_offset: int = 0
    frame_step: int | None = None
    image_order: str | None = None
    fps: float | None = None
    numbers_classes: bool = False
    archive: Path | None = None
    unpacked: Path | None = None
    _videos: dict[Path, dict[str, Path]] = field(default_factory=dict, repr=False)

    def name_of(self, path: Path) -> str:
        """A name for the sequence of a folder or file. A zip's top folder is named after the zip."""
        if self.archive and path == self.unpacked:
            return self.archive.stem
        return path.name if path.is_dir() else path.stem

    def origin_of(self, path: Path) -> Path:
        """What the user knows ``path`` as: the zip that it came out of, or else itself."""
        return self.archive or path

    def video_beside(self, path: Path, *names: str) -> Path | None:
        """The video that has one of ``names``, with or without its suffix, beside ``path`` or its zip."""
        for folder in path.parent, self.origin_of(path).parent:
            videos = self.videos_in(folder)
            for name in names:
                if name in videos:
                    return videos[name]
        return None

    def videos_in(self, folder: Path) -> dict[str, Path]:
        """The videos in a folder, each under its name and its stem. A folder is listed only once."""
        if folder not in self._videos:
            names = list_files(folder, VIDEO_SUFFIXES)[::-1]
            self._videos[folder] = {
                key: folder / name
                for name in names
                for key in (os.path.splitext(name)[0], name)  # noqa: PTH122
            }
        return self._videos[folder]


class Reader(ABC):
    """Reads one format of annotations. The search offers it each folder, and each file but the pictures.

    Attributes:
        layout: What its data looks like, in a few words, for the message that none was found.
        zip_members: A regular expression. A zip that the search comes across is unpacked only if it
            matches part of a file's path in there.
        is_conversion: Whether such files are often made from other annotations nearby, as mmdet's JSON is
            from MOT text. They are then read only if no other annotations are found.
        result_suffixes: Those of result files in the format's own form, besides ``.txt``.
    """

    layout: ClassVar[str | None] = None
    zip_members: ClassVar[str | None] = None
    is_conversion: ClassVar[bool] = False
    result_suffixes: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def matches(self, path: Path) -> bool:
        """Whether a file or folder is in this format. It must be quick. Nothing inside a match is offered."""

    @abstractmethod
    def read(self, path: Path, options: Reading) -> Iterable[VideoSequence]:
        """The sequences in a ``path`` that `matches`, each made by `build_sequence`."""

    def read_results(self, path: Path, sequence: VideoSequence) -> BoxTable | None:
        """Results or detections in the format's own form, labelled as ``sequence`` is; None for MOT text."""
        return None


READERS: Plugins[type[Reader]] = Plugins('reader', 'mmlt.core.formats.readers')
register_reader = READERS.register
