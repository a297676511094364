"""From one of mmlt's exports back to the frames that it tracked."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

from mmlt.core.formats.readers import Reading
from mmlt.core.formats.search import find_sequences, holds_sequences, sequence_of
from mmlt.core.media import IMAGE_SUFFIXES, list_files
from mmlt.core.outputs import record_of
from mmlt.core.sequence import VideoSequence

_SIZE_OF_VIDEO = re.compile(r' \(\d+ bytes\)$')  # It follows the path in a record.
_being_read: set[Path] = set()  # An export can be tracked in turn, so sources may run in a circle.


class TrackedSources:
    """Opens what was tracked: a video, a folder of images or a sequence. Each source is read once."""

    def __init__(self) -> None:
        self._found: dict[Path, dict[str, VideoSequence]] = {}

    def open(self, source: Path, name: str, options: Reading) -> VideoSequence | None:
        """The sequence ``name`` of a ``source``, or None if its pictures are no longer there."""
        source = source.resolve()
        if source in _being_read or not source.exists():
            return None
        if source not in self._found:
            _being_read.add(source)
            try:
                self._found[source] = {sequence.name: sequence for sequence in _read(source, options)}
            finally:
                _being_read.remove(source)
        found = self._found[source]
        sequence = next(iter(found.values())) if len(found) == 1 else found.get(name)
        return replace(sequence, name=name) if sequence and sequence.has_images else None

    def recall(self, folders: Iterable[Path], names: Iterable[str], options: Reading) -> VideoSequence | None:
        """The same for the first of ``names`` that mmlt has a record of writing in one of ``folders``."""
        for name, folder, suffix in product(names, dict.fromkeys(folders), ('.txt', '.xml')):
            if record := record_of(folder / f'{name}{suffix}'):
                source = Path(_SIZE_OF_VIDEO.sub('', record.source))
                return self.open(source, name, options) if source.is_absolute() else None  # else a stream
        return None


def _read(source: Path, options: Reading) -> list[VideoSequence]:
    is_image_folder = bool(list_files(source, IMAGE_SUFFIXES))
    # The results may have been written among the images, which does not make those a data set.
    holds_results = is_image_folder and options.root.resolve().is_relative_to(source)
    if holds_sequences(source) and not holds_results:
        return find_sequences(
            source,
            frame_offset=options.frame_offset,
            frame_step=options.frame_step,
            image_order=options.image_order,
        )
    return [sequence_of(source)] if is_image_folder or source.is_file() else []
