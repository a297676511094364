"""What mmlt adds to a detector: a transformers model with random weights, and a user's own detections."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, seconds
from benchmarks.tracking import PEOPLE, SIZE, Inputs

FRAMES = 12


def write_d_fine(folder: Path) -> Path:
    """D-FINE at transformers' default size. With random weights, nearly all of its 300 boxes pass."""
    import torch
    import transformers

    torch.manual_seed(0)
    transformers.DFineForObjectDetection(transformers.DFineConfig(num_labels=80)).save_pretrained(folder)
    transformers.RTDetrImageProcessor().save_pretrained(folder)
    return folder


def alone(folder: Path, clip: Path) -> float:
    """Seconds a frame from its file to boxes, as transformers' documentation runs a detector."""
    import torch
    import transformers
    from PIL import Image

    model = transformers.AutoModelForObjectDetection.from_pretrained(folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    @torch.inference_mode()
    def detect(paths: list[Path]) -> None:
        for path in paths:
            outputs = model(**processor(images=Image.open(path), return_tensors='pt'))
            processor.post_process_object_detection(outputs, 0.1, [SIZE[::-1]])

    paths = sorted(clip.iterdir())
    detect(paths[:2])
    return seconds(partial(detect, paths)) / len(paths)


def tracked(folder: Path, clip: Path) -> float:
    """Seconds a frame from its file to tracks in a result file."""
    from mmlt import Tracker, track

    run = partial(track, Tracker(folder), clip, clip.with_name('hub'), fps=30)
    run(frames=range(2))
    return seconds(run) / len(list(clip.iterdir()))


def own_detections(clip: Path, people: int, with_frame: bool) -> float:
    """Seconds for one call of `Tracker.update` with an (N, 6) array."""
    from mmlt import Tracker
    from mmlt.core.video import open_source

    images = list(open_source(clip, fps=30))
    corners = np.random.default_rng(0).uniform((0, 0), (1850, 900), (people, 2))
    rows = np.column_stack([corners, corners + np.array([50, 140]), np.full(people, 0.9), np.zeros(people)])
    tracker = Tracker()

    def run() -> None:
        for image in images * 10:
            tracker.update(image if with_frame else None, rows)

    run()
    return seconds(run) / (10 * len(images))


def rows(scratch: Path) -> Iterator[Row]:
    folder, clip = write_d_fine(scratch / 'd-fine'), Inputs(scratch).clip(FRAMES)
    sides = partial(tracked, folder, clip), partial(alone, folder, clip)
    yield Row('Tracking 1080p JPEGs with D-FINE, CPU', 'frame', *sides, 'the detector alone')
    for people in PEOPLE, 10 * PEOPLE:
        for with_frame in False, True:
            work = f'`Tracker.update` with your {people} detections{" and a 1080p frame" * with_frame}'
            yield Row(work, 'frame', partial(own_detections, clip, people, with_frame))
