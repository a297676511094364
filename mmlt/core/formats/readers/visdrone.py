"""VisDrone's folders: ``annotations/<name>.txt`` in MOT text, beside ``sequences/<name>/``."""

import re
from collections.abc import Iterator
from pathlib import Path

from mmlt.core.dialects import DIALECTS
from mmlt.core.formats.annotations import read_annotations, with_labels
from mmlt.core.formats.building import build_sequence
from mmlt.core.formats.numbering import ImageNames
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.formats.rows import Rows
from mmlt.core.media import IMAGE_SUFFIXES, list_files
from mmlt.core.sequence import VideoSequence

_ROW = re.compile(rb'[0-9.e+]+"? *[,;\t] *"?-?[0-9]')


@register_reader('visdrone')
class VisDroneReader(Reader):
    """A sequence is its folder of images or, where only the annotations were downloaded, its text file."""

    layout = 'annotations/<name>.txt beside sequences/<name>/'
    zip_members = r'(^|/)(sequences/|annotations/.*\.txt$)'

    def matches(self, path: Path) -> bool:
        if path.parent.name == 'sequences':
            return _has_images(path) and not any((path / name).exists() for name in ('gt', 'gt.txt'))
        if path.parent.name != 'annotations' or path.suffix != '.txt' or not path.is_file():
            return False
        if _has_images(path.parent.parent / 'sequences' / path.stem):
            return False
        with path.open('rb') as file:
            return bool(_ROW.search(file.read(1000)))

    def read(self, path: Path, options: Reading) -> Iterator[VideoSequence]:
        root, name = path.parent.parent, options.name_of(path)
        truth, folder = root / 'annotations' / f'{name}.txt', root / 'sequences' / name
        dialect = options.dialect or DIALECTS['visdrone']
        dialect = dialect if dialect.classes else with_labels(dialect, None)
        rows = Rows(truth, options.frame_offset) if truth.is_file() else None
        footage = None
        if names := list_files(folder, IMAGE_SUFFIXES):
            annotated = rows.frames if rows else None
            footage = ImageNames(folder, names).footage(annotated, options.frame_offset, options.image_order)
            if rows:
                rows.check_frames(range(int(footage.frames[0]), int(footage.frames[-1]) + 1))
        annotations = None if rows is None else read_annotations(rows, dialect)
        yield build_sequence(
            name, folder, dialect.classes, annotations, footage, fps=options.fps, dialect=dialect
        )


def _has_images(folder: Path) -> bool:
    return bool(list_files(folder, IMAGE_SUFFIXES))
