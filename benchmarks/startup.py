"""What users wait for before any work starts."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, seconds, time_mmlt


def show_help() -> float:
    command = partial(
        subprocess.run, [sys.executable, '-m', 'mmlt', '--help'], check=True, capture_output=True
    )
    return min(seconds(command) for _ in range(3))


def first_tracks(checkpoint: Path, video: Path) -> float:
    """Until ``mmlt track`` has written one frame's tracks and ended."""
    arguments = 'track', checkpoint, video, '--out', video.with_name('first'), '--frames', '1:1'
    return min(time_mmlt(*arguments) for _ in range(3))


def wrong_path(video: Path) -> float:
    command = [sys.executable, '-m', 'mmlt', 'track', 'missing.pth', video, '--out', video.with_name('none')]
    return min(seconds(partial(subprocess.run, command, capture_output=True)) for _ in range(3))


def open_dataset(root: Path) -> float:
    from mmlt.datasets import MOTDataset

    return seconds(lambda: MOTDataset('.', [], str(root)).identity_counts())


def rows(scratch: Path) -> Iterator[Row]:
    # Each timed process imports this module, and a command's peak memory is never below its parent's.
    from benchmarks.scoring import write_sequence
    from benchmarks.video import write_recommended, write_video

    yield Row('`mmlt --help`', 'call', show_help)
    video = write_video(scratch)
    checkpoint = write_recommended(video)
    work = "From `mmlt track` to a checkpoint's first tracks, after its first use"
    yield Row(work, 'call', partial(first_tracks, checkpoint, video))
    yield Row('From `mmlt track` with a wrong path to its error', 'call', partial(wrong_path, video))
    write_sequence(scratch, scratch / 'results', 'crowd', frames=3000, boxes=145, scored=0.85)
    for copies, size in (3, '1.3'), (30, '13'):
        for copy in range(copies):
            (scratch / size / f'{copy}' / 'gt').mkdir(parents=True)
            (scratch / size / f'{copy}' / 'gt' / 'gt.txt').hardlink_to(scratch / 'crowd' / 'gt' / 'gt.txt')
        yield Row(
            f'Opening {size} million boxes for training', 'data set', partial(open_dataset, scratch / size)
        )
