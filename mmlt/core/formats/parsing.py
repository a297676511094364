"""What the readers of other tools' formats share: recognising a file, parsing it, and finding its images."""

import logging
import os
import re
import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmlt.core.errors import MmltError
from mmlt.core.formats.building import Annotations
from mmlt.core.formats.checks import RowChecks
from mmlt.core.formats.text import Locate, read_text
from mmlt.core.limits import MAX_BOXES_PER_FRAME, MAX_COORDINATE, MAX_FRAMES
from mmlt.core.sequence import VideoSequence, relabel
from mmlt.core.structures import BoxTable

logger = logging.getLogger(__name__)


def head_of(path: Path, suffix: str, size: int = 2**18) -> str:
    """The start of a file, by which its format is recognised; empty if it does not end in ``suffix``.

    Only ASCII is kept. A file in another encoding is thus recognised, and gets a message when it is read.
    """
    if not path.name.lower().endswith(suffix) or not path.is_file():
        return ''
    try:
        with path.open('rb') as file:
            return file.read(size).replace(b'\0', b'').decode('ascii', 'ignore').lstrip()
    except PermissionError:
        logger.warning('Passed over %s, which you have no permission to read.', path)
        return ''


def parse_json[Parsed](text: str, schema: type[Parsed], place: object, kind: str) -> Parsed:
    """Decode JSON into dataclasses. Keys that they lack are skipped, and numbers may be quoted.

    Args:
        text: The JSON.
        schema: A dataclass, or a list of one.
        place: Where the text is from, for messages.
        kind: What the format is called, for messages.
    """
    import msgspec  # Every command that reads data imports the readers, and few of them need this.

    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise MmltError(f'{place} is not {kind}: {error}. Correct that entry.') from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise MmltError(f'{place} is not valid JSON ({error}). Correct it, or export it again.') from None


def lines_of(path: Path) -> tuple[list[str], Locate]:
    """The lines of a text file that are not blank, and what gives the place of each."""

    def locate(row: int) -> str:
        numbers = [number for number, line in enumerate(_split_lines(path), 1) if line.strip()]
        return f'{path}, line {numbers[row]}'

    return [line for line in _split_lines(path) if line.strip()], locate


def _split_lines(path: Path) -> list[str]:
    text = read_text(path)
    return text.replace('\r', '').split('\n') if '\n' in text else text.split('\r')


def parse_rows(lines: Sequence[str], locate: Locate, layout: str, **options: Any) -> np.ndarray:
    """The (N, C) numbers of lines whose values are separated by blanks.

    Args:
        lines: None of them blank.
        locate: Gives the place of a line.
        layout: What a row should hold, for messages.
        options: Those of `numpy.loadtxt`.
    """
    remaining = iter(lines)
    try:
        with warnings.catch_warnings(action='ignore', category=UserWarning):  # NumPy warns of empty files.
            return np.loadtxt(remaining, comments=None, ndmin=2, **options)
    except ValueError:
        row = len(lines) - sum(1 for _ in remaining) - 1  # NumPy stops at the line that it cannot read.
        raise MmltError(f'{locate(row)}: cannot read {lines[row].strip()[:60]!r}. {layout}') from None


def number_tracks(names: Sequence[int | str | None]) -> ArrayLike:
    """(N,) track ids. Whole numbers stay, None is no track, and any other names are numbered from 1."""
    try:
        return np.array([-1 if name is None else int(name) for name in names], np.int64)
    except (ValueError, OverflowError):
        numbers: dict[int | str, int] = {}
        return [-1 if name is None else numbers.setdefault(name, len(numbers) + 1) for name in names]


def results_table(rows: Annotations, scores: ArrayLike, sequence: VideoSequence) -> BoxTable:
    """Check a tracker's or a detector's boxes, whose labels index the classes of the sequence's dialect."""
    assert rows.locate is not None
    checks = RowChecks(rows.locate)
    frames = checks.whole(np.asarray(rows.frames, np.float64), 'frame', MAX_FRAMES - 1)
    length = MAX_FRAMES if sequence.open_ended else sequence.length
    checks.refuse(
        (frames < 0) | (frames >= length),
        frames,
        f'frame {{}} is outside the sequence, which has frames 0 to {length - 1}. Check that the file '
        'belongs to it.',
    )
    ids = np.maximum(checks.whole(np.asarray(rows.ids), 'id'), -1)
    boxes = np.asarray(rows.boxes, np.float64).reshape(-1, 4)
    for edges in boxes.T:
        checks.bounded(edges, 'coordinate', MAX_COORDINATE)
    labels = np.asarray(rows.labels, np.int64)
    checks.unique(frames, ids, labels)
    order = np.argsort(frames, kind='stable')
    checks.uncrowded(frames, order, MAX_BOXES_PER_FRAME, 'boxes')
    scores = checks.bounded(np.asarray(scores, np.float64), 'score')
    labels = relabel(labels, sequence.dialect.classes, sequence.classes)
    return BoxTable(frames, ids, boxes, scores, labels)[order]


def image_root(annotations: Path, image: str, *subsets: str) -> Path | None:
    """The folder that an annotation file's image names are relative to, which such files do not state.

    It is the file's own folder, or the one above ``annotations/``, or a usual subfolder of those. Subsets
    are the words in the file's name, so ``annotations/instances_val2017.json`` finds ``val2017/``.

    Args:
        annotations: The file.
        image: The name of one of its images.
        subsets: More subfolders to try, after the others.
    """
    folder = annotations.parent
    tops = [folder, folder.parent] if re.match('annotation|label', folder.name, re.IGNORECASE) else [folder]
    words = re.split(r'[-_.]+', annotations.stem)
    outer, inner = ('', 'images', 'Images', 'frames'), ('', 'images', 'Images', 'JPEGImages')
    subfolders = dict.fromkeys(
        os.path.join(outside, subset, inside)  # noqa: PTH118 (there are hundreds, and a Path is slow to make)
        for subset, outside, inside in product([*words, '', *subsets], outer, inner)
    )
    for subfolder, top in product(subfolders, tops):
        if os.path.isfile(os.path.join(top, subfolder, image)):  # noqa: PTH113, PTH118
            return top / subfolder
    return None
