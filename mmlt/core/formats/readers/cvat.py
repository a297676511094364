"""CVAT's XML for video: the export of a task, a job or a project, or what ``--format cvat`` writes."""

from collections.abc import Iterator
from pathlib import Path

from mmlt.core.formats.parsing import head_of
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.formats.tracked import TrackedSources
from mmlt.core.sequence import VideoSequence


@register_reader('cvat')
class CVATReader(Reader):
    """Each task or job is a sequence. Its frames are numbered as in the whole video."""

    layout = 'the XML of "CVAT for video", beside images/ or the video'
    zip_members = r'(^|/)annotations\.xml$'

    def __init__(self) -> None:
        self._tracked = TrackedSources()

    def matches(self, path: Path) -> bool:
        head = head_of(path, '.xml')
        is_unfinished = path.name.endswith('.partial.xml')
        return '<annotations' in head and ('<meta' in head or '<track' in head) and not is_unfinished

    def read(self, path: Path, options: Reading) -> Iterator[VideoSequence]:
        from mmlt.core.formats.cvat.sequences import ExportFile  # Other data needs no XML parser.

        return ExportFile(path, options, self._tracked).sequences()
