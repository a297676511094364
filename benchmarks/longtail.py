"""What SVA and DVA add to a training sample once their assets are cached, and what planning costs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.harness import Row, seconds
from mmlt.core.formats import find_sequences
from mmlt.longtail.compositing import Cutout, pixel_box
from mmlt.longtail.sva.plan import SVASettings, plan_pastes

FRAMES = 3000
TIMED = range(60, FRAMES, 120)  # only these frames get assets
PIPELINE = [dict(type=name) for name in ('LoadFrames', 'RandomWarp', 'ColorGain', 'PackFrames')]


class Ellipses:
    """A segmenter that is quick to prepare with. Applying costs the same whatever made the assets."""

    fingerprint, batch_size = 'ellipses', 1

    def __call__(self, images: list[np.ndarray], boxes: list[np.ndarray]) -> list[list[Cutout]]:
        return [[self._cut(image, box) for box in rows] for image, rows in zip(images, boxes, strict=True)]

    def _cut(self, image: np.ndarray, box: np.ndarray) -> Cutout:
        left, top, right, bottom = pixel_box(box, image.shape[1::-1])
        mask = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (right - left, bottom - top))
        return Cutout.take(image, left, top, mask > 0)


class Negative:
    """A stylizer of the same kind, at the diffusion model's resolution."""

    fingerprint, batch_size, max_side = 'negative', 1, 1024

    def __call__(self, images: list[np.ndarray], *settings: object) -> list[np.ndarray]:
        return [255 - image for image in images]


def write_crowd(folder: Path, people: int, size: tuple[int, int]) -> Path:
    """A sequence with about ``people`` in each frame, whose tracks are as long-tailed as MOT20's."""
    rng = np.random.default_rng(0)
    tracks: list[np.ndarray] = []
    while sum(map(len, tracks)) < people * FRAMES:
        first = int(rng.integers(-400, FRAMES))
        frames = np.arange(max(first, 0), min(first + int(rng.gamma(1.5, 370)) + 1, FRAMES))
        box = np.array([0.4, 1]) * size[1] * rng.uniform(0.1, 0.2)
        start, stop = rng.uniform(1, size - box - 1, (2, 2))
        corners = np.linspace(start, stop, len(frames))
        rest = np.tile([*box, 1, 1, 1], (len(frames), 1))
        tracks.append(np.column_stack([frames + 1, np.full(len(frames), len(tracks) + 1), corners, rest]))
    (folder / 'gt').mkdir(parents=True)
    np.savetxt(folder / 'gt' / 'gt.txt', np.vstack(tracks), '%d', ',')

    (folder / 'img1').mkdir()
    texture = cv2.resize(rng.integers(60, 200, (size[1] // 8, size[0] // 8, 3), np.uint8), size)
    cv2.imwrite(str(folder / 'img1' / '000001.jpg'), texture, [cv2.IMWRITE_JPEG_QUALITY, 75])
    for frame in range(2, FRAMES + 1):
        (folder / 'img1' / f'{frame:06d}.jpg').hardlink_to(folder / 'img1' / '000001.jpg')
    return folder


def sample(folder: Path, **transforms: Any) -> float:
    """Seconds a training sample."""
    from mmlt.datasets import MOTDataset

    cv2.setNumThreads(1)
    dataset = MOTDataset(folder.name, PIPELINE, str(folder.parent), **transforms)
    for transform in dataset.bound_transforms:
        transform.prepare({folder.name: TIMED})
    visits = list(enumerate([*TIMED] * 8))

    def visit() -> None:
        for seed, frame in visits:
            dataset[frame, seed]

    dataset[TIMED[0], 0]  # loads the compiled loops
    return seconds(visit) / len(visits)


def plan(folder: Path, copies: int) -> float:
    """Seconds to plan SVA for some copies of a sequence, with the libraries' start-up."""
    (sequence,) = find_sequences(folder)
    sequences = [replace(sequence, name=str(copy)) for copy in range(copies)]
    return seconds(lambda: [plan_pastes(sequence, SVASettings(1000)) for sequence in sequences])


def rows(scratch: Path) -> Iterator[Row]:
    """A ratio above 0.87 means that a transform adds under 15%."""
    mot15 = write_crowd(scratch / 'sparse', 7, (640, 480))
    mot17 = write_crowd(scratch / 'street', 21, (1920, 1080))
    mot20 = write_crowd(scratch / 'crowd', 145, (1920, 1080))
    segmenter = dict(type=f'{__name__}.Ellipses')
    sva = dict(type='TailTrajectoryContinuation', segmenter=segmenter, camera='stationary')
    dva = dict(
        sva, type='DiffusionBackgroundStyle', stylizer=dict(type=f'{__name__}.Negative'), camera='moving'
    )
    for work, folder, transform in (
        ('SVA, 1080p, 21 people, T_j 120', mot17, dict(sva=dict(sva, tail_threshold=120))),
        ('SVA, 1080p, 145 people, T_j 1000', mot20, dict(sva=dict(sva, tail_threshold=1000))),
        ('DVA, 1080p, 21 people, T_s 0.9', mot17, dict(dva=dict(dva, original_probability=0.9))),
        ('DVA, 640x480, 7 people, T_s 0.8', mot15, dict(dva=dict(dva, original_probability=0.8))),
    ):
        ours, plain = partial(sample, folder, **transform), partial(sample, folder)
        yield Row(f'Training sample with {work}', 'sample', ours, plain, 'The same without it')
    large, tenth = (partial(plan, mot20, copies) for copies in (30, 3))
    yield Row('Planning SVA, 90,000 frames, 13 million boxes', 'plan', large, tenth, 'itself on a tenth')
