"""Association alone, on one thread, beside the trackers of the ``trackers`` package."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, seconds
from mmlt.core.structures import BoxTable, Detections

#: The trackers of the ``trackers`` package, and their classes.
PEERS = {
    'SORT': 'SORTTracker',
    'ByteTrack': 'ByteTrackTracker',
    'OC-SORT': 'OCSORTTracker',
    'BoT-SORT': 'BoTSORTTracker',
    'C-BIoU': 'CBIoUTracker',
}
_WARM_UP = 5  # frames


def crowd(people: int) -> Iterator[Detections]:
    """Endless frames of walkers. Some are missed or score low, and one is new every 10 frames."""
    rng = np.random.default_rng(0)
    field = np.array([1920, 1080]) * max(1, people / 220) ** 0.5
    places, speeds = rng.random((people, 2)) * field, rng.normal(0, 1, (people, 2))
    halves = rng.uniform(15, 35, (people, 1)) * (1, 2.6)
    while True:
        places[rng.integers(people)] = rng.random(2) * field
        for _ in range(10):
            places += speeds
            speeds[(places < 0) | (places > field)] *= -1
            boxes = np.hstack([places - halves, places + halves]) + rng.normal(0, 1, (people, 4))
            scores = np.where(rng.random(people) < 0.1, 0.3, 0.85) + rng.uniform(-0.1, 0.1, people)
            yield Detections(boxes, scores, np.zeros(people, np.int64))[rng.random(people) > 0.03]


def _median(update: Callable[[Any], object], frames: Iterator[Any], count: int) -> float:
    times = [seconds(partial(update, frame)) for frame in islice(frames, _WARM_UP + count)]
    return statistics.median(times[_WARM_UP:])


def ours(people: int, count: int, skipped: int = 0) -> float:
    """The default associator's median seconds a frame, once it has seen ``skipped`` frames."""
    from mmlt.core.association import build_associator

    associator, frames = build_associator({}, 30), crowd(people)
    for frame in islice(frames, skipped):
        associator.update(frame)
    return _median(associator.update, frames, count)


def fastest_peer(people: int, count: int) -> float:
    """The least median among `PEERS`, with their default settings."""
    import supervision
    import trackers

    def frames() -> Iterator[Any]:
        return (
            supervision.Detections(d.boxes, confidence=d.scores, class_id=d.labels) for d in crowd(people)
        )

    return min(_median(getattr(trackers, name)().update, frames(), count) for name in PEERS.values())


def first_frames(compiled: bool) -> float:
    """Seconds to import the associator and track three frames, with or without Numba's cache."""
    with tempfile.TemporaryDirectory() as empty:
        if not compiled:
            os.environ['NUMBA_CACHE_DIR'] = empty
        return seconds(partial(ours, 35, 1))


def offline(people: int, frames: int) -> float:
    """Seconds to refine tracks with 128-d embeddings. Each lasts about 20 s, and misses 3% of its frames."""
    from mmlt.core.association.offline import refine

    rng = np.random.default_rng(0)
    frame, person = np.divmod(np.flatnonzero(rng.random(people * frames) > 0.03), people)
    lap, age = np.divmod(frame + rng.integers(600, size=people)[person], 600)
    ids, field = lap * people + person, np.array([1920, 1080]) * max(1, people / 220) ** 0.5
    count = ids.max() + 1
    places = (rng.random((count, 2)) * field)[ids] + rng.normal(0, 1, (count, 2))[ids] * age[:, None]
    halves = (rng.uniform(15, 35, (count, 1)) * (1, 2.6))[ids]
    boxes = np.hstack([places - halves, places + halves]) + rng.normal(0, 1, (len(ids), 4))
    looks, embeddings = rng.normal(size=(count, 128)), np.empty((len(ids), 128), np.float32)
    for rows in np.array_split(np.arange(len(ids)), 100):
        seen = looks[ids[rows]] + rng.normal(0, 0.5, (len(rows), 128))
        embeddings[rows] = seen / np.linalg.norm(seen, axis=1, keepdims=True)
    scores = rng.uniform(0.7, 0.95, len(ids))
    return seconds(
        partial(refine, BoxTable(frame, ids + 1, boxes, scores, 0 * ids, embeddings=embeddings), 30)
    )


def rows(scratch: Path) -> Iterator[Row]:
    for people, count in (35, 500), (220, 100), (2000, 15):
        sides = partial(ours, people, count), partial(fastest_peer, people, count)
        yield Row(f'Association, {people:,} people', 'frame', *sides, 'the fastest in `trackers`')
    late, early = partial(ours, 35, 1000, 100_000), partial(ours, 35, 1000, 100)
    yield Row('Association, 35 people, after 100,000 frames', 'frame', late, early, 'itself after 100 frames')
    for people in 35, 2000:
        whole, tenth = (partial(offline, people, boxes // people) for boxes in (1_030_000, 103_000))
        yield Row(f'Offline, a million boxes of {people:,} people', 'run', whole, tenth, 'itself on a tenth')
    cold, warm = partial(first_frames, False), partial(first_frames, True)
    yield Row('Association start-up, first run after installing', 'run', cold, warm, 'later runs')
