"""CrowdHuman's ``.odgt``: a line of JSON for each still image."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mmlt.core.dialects import DIALECTS
from mmlt.core.errors import MmltError
from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.footage import ImageFootage
from mmlt.core.formats.parsing import head_of, image_root, lines_of, parse_json
from mmlt.core.formats.readers.base import Reader, Reading, register_reader
from mmlt.core.sequence import VideoSequence

_CROWDHUMAN = DIALECTS['crowdhuman']


@dataclass(slots=True)
class _Extra:
    ignore: bool | float = False


@dataclass(slots=True)
class _Person:
    """Boxes are left, top, width and height: of the full body, and of the part that can be seen."""

    fbox: tuple[float, float, float, float]
    vbox: tuple[float, float, float, float] | None = None
    tag: Literal['person', 'mask'] = 'person'
    extra: _Extra | None = None

    @property
    def is_ignored(self) -> bool:
        return self.tag == 'mask' or bool(self.extra and self.extra.ignore)

    @property
    def visibility(self) -> float:
        area = self.fbox[2] * self.fbox[3]
        return self.vbox[2] * self.vbox[3] / area if self.vbox and area else np.nan


@dataclass(slots=True)
class _Image:
    ID: str
    gtboxes: list[_Person]


@register_reader('crowdhuman')
class CrowdHumanReader(Reader):
    """A file is one sequence of still images, in which each person is an identity."""

    layout = 'annotation_<split>.odgt beside Images/'
    zip_members = r'\.odgt$'

    def matches(self, path: Path) -> bool:
        return '"gtboxes"' in head_of(path, '.odgt')

    def read(self, path: Path, options: Reading) -> Iterator[VideoSequence]:
        lines, locate = lines_of(path)
        names, frames, boxes, labels, visibility = [], [], [], [], []
        for frame, line in enumerate(lines):
            try:
                image = parse_json(line, _Image, 'the line', "in CrowdHuman's format")
            except MmltError as error:
                raise MmltError(f'{locate(frame)}: {error}') from None
            names.append(f'{image.ID}.jpg')
            for person in image.gtboxes:
                left, top, width, height = person.fbox
                frames.append(frame)
                boxes.append((left, top, left + width, top + height))
                labels.append(-1 if person.is_ignored else 0)
                visibility.append(person.visibility)

        split = path.stem.rpartition('_')[2]
        root = image_root(path, names[0], f'CrowdHuman_{split}', f'Crowdhuman_{split}')
        footage = ImageFootage(names, root) if root else None
        ids = np.arange(1, len(frames) + 1)
        yield build_sequence(
            path.stem,
            path,
            _CROWDHUMAN.classes,
            Annotations(frames, ids, boxes, labels, None, visibility, lambda row: locate(frames[row])),
            footage,
            frames=range(len(names)),
            size=footage.size if footage else None,
            dialect=options.dialect or _CROWDHUMAN,
            stills=True,
        )
