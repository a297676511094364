"""Gathers the sequences that a config names, and says what to do when they are not there."""

import logging
from collections import Counter, abc
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.core.sequence import VideoSequence

logger = logging.getLogger(__name__)

BENCHMARKS = ('MOT15', 'MOT16', 'MOT17', 'MOT20')


def read_roots(
    data_root: Path,
    roots: abc.Sequence[str] | str,
    split: str | tuple[float, float] = 'all',
    classes: abc.Sequence[str] | None = None,
    dialect: str | None = None,
    frame_offset: int = 0,
    annotated: bool = False,
) -> list[VideoSequence]:
    """The sequences under several roots, sorted by name and labelled by one list of classes.

    Args:
        data_root: The folder that holds the roots.
        roots: Sequences, or folders to search.
        split: The frames to use.
        classes: By default all that the data has, in order of appearance.
        dialect: The annotation format, if it is set.
        frame_offset: Added to the files' frame numbers.
        annotated: Keep only sequences with ground truth, and insist on some boxes.
    """
    paths = [data_root / str(root) for root in ([roots] if isinstance(roots, str) else roots)]
    for path in paths:
        if not path.exists():
            raise MmltError(_missing(data_root, path))
    found = [
        s.split(split)
        for path in paths
        for s in find_sequences(path, dialect=dialect, frame_offset=frame_offset)
    ]
    where = ', '.join(map(str, paths))
    for name, copies in Counter(sequence.name for sequence in found).items():
        if copies > 1:
            raise MmltError(f'{where}: {copies} sequences are called {name}. Rename one, or drop a root.')
    if annotated:
        if bare := [sequence.name for sequence in found if sequence.annotations is None]:
            logger.warning(f'Left out for lack of gt/gt.txt: {", ".join(bare)}.')
        found = [sequence for sequence in found if sequence.annotations is not None]
    known = dict.fromkeys(name for sequence in found for name in sequence.classes)
    if annotated and (unknown := [name for name in classes or () if name not in known]):
        logger.warning(f'The data has no class {", ".join(unknown)}. Its classes are {", ".join(known)}.')
    found = sorted((s.with_classes(tuple(classes or known)) for s in found), key=lambda s: s.name)
    if annotated:
        _check_coverage(found, where)
    return found


def _check_coverage(sequences: list[VideoSequence], where: str) -> None:
    ends = [(s, s.annotations.frames[s.annotations.labels >= 0][-1:]) for s in sequences if s.annotations]
    if not any(len(end) for _, end in ends):
        raise MmltError(
            f'{where} has no boxes in the frames to use. Check gt/gt.txt, the split and the classes.'
        )
    for sequence, end in ends:
        if len(end) and sequence.frames.stop - end[0] > max(len(sequence.frames) / 4, 5 * sequence.fps):
            logger.warning(
                f'{sequence.name} has no box after frame {end[0] + 1}, so later frames count as empty. If '
                'they are only unannotated, cut them from the video.'
            )


def _missing(data_root: Path, path: Path) -> str:
    benchmark = next((name for name in BENCHMARKS if name in path.parts), None)
    if benchmark is None:
        return f'{path} does not exist. Pass the folder that holds your data as --data-root.'
    return (
        f'{path} does not exist. Download {benchmark} from https://motchallenge.net/data/{benchmark}/ and '
        f'unzip it so that {data_root / benchmark / "train"} holds its sequences, or pass the folder that '
        f'holds {benchmark}/ as --data-root.'
    )
