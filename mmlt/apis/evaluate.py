"""Scoring result files against annotations. Needs neither torch nor images."""

import logging
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_results, find_sequences, read_results
from mmlt.core.metrics import HEAD_THRESHOLD, Report, count_sequence, report
from mmlt.core.sequence import Split, VideoSequence

logger = logging.getLogger(__name__)


def evaluate(
    data: str | Path,
    results: str | Path,
    split: Split = 'all',
    *,
    dialect: str | None = None,
    classes: Collection[str] | None = None,
    head_threshold: int = HEAD_THRESHOLD,
    frame_offset: int = 0,
    input_frame_offset: int = 0,
) -> Report:
    """Score a tracker's result files; see `mmlt.core.metrics.report` for what is returned.

    Args:
        data: A sequence, or a folder that is searched for sequences.
        results: A folder of ``<sequence>.txt``, or the file of a single sequence.
        split: The frames to score.
        dialect: The rules to read and score by; by default they follow from the files.
        classes: The classes to score; by default those that the benchmark scores.
        head_threshold: A track with more boxes than this is a head track.
        frame_offset: Added to the frame numbers of the annotations.
        input_frame_offset: Added to the frame numbers of the results.
    """
    sequences = _annotated(find_sequences(data, split, dialect, frame_offset), data)
    if classes:
        sequences = _with_classes(sequences, classes)
    paths = _result_files(Path(results), sequences)
    jobs, rows, usable = {}, 0, 0
    # NumPy releases the interpreter while it counts, so the next file is read meanwhile.
    with ThreadPoolExecutor(2) as pool:
        for sequence, path in zip(sequences, paths, strict=True):
            table = read_results(path, sequence, input_frame_offset)
            found = int((sequence.within(table).labels >= 0).sum())
            rows, usable = rows + len(table), usable + found
            if not found:
                logger.warning('%s has no row to score, so every box counts as missed.', path)
            if sequence.open_ended and len(table) and table.frames[-1] >= sequence.length:
                logger.warning(
                    '%s: rows after frame %d, the last annotated, count as false positives.',
                    path,
                    sequence.length,
                )
            scored = sequence.classes if classes else None
            jobs[sequence.name] = pool.submit(count_sequence, sequence, table, head_threshold, scored)
    if rows and not usable:
        raise MmltError(
            f'No row of {results} is in the frames and classes to score. Number frames as in the full '
            'sequence, and check --split and the class names.'
        )
    return report({name: job.result() for name, job in jobs.items()})


def _annotated(sequences: list[VideoSequence], data: str | Path) -> list[VideoSequence]:
    bare = [sequence.name for sequence in sequences if sequence.annotations is None]
    if len(bare) == len(sequences):
        raise MmltError(
            f"{data} has no ground truth (gt/gt.txt). A test split is scored by its benchmark's server; "
            '`mmlt test` writes the zip for it.'
        )
    if bare:
        logger.info('Left out for lack of ground truth: %s.', ', '.join(bare))
    return [sequence for sequence in sequences if sequence.annotations is not None]


def _with_classes(sequences: list[VideoSequence], classes: Collection[str]) -> list[VideoSequence]:
    known = dict.fromkeys(name for sequence in sequences for name in sequence.classes)
    if unknown := [name for name in classes if name not in known]:
        raise MmltError(f'The data has no class {unknown[0]!r}. Choose from {", ".join(known)}.')
    return [sequence.with_classes(dict.fromkeys(classes)) for sequence in sequences]


def _result_files(results: Path, sequences: list[VideoSequence]) -> list[Path]:
    if not results.is_file():
        return [find_results(results, sequence) for sequence in sequences]
    if len(sequences) > 1:
        raise MmltError(f'{results} is one file for {len(sequences)} sequences. Pass a folder of results.')
    return [results]
