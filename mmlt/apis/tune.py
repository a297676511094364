"""Searching for the association settings that score best on annotated sequences."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmlt.apis.associate import detection_files, read_recording, tracks_of
from mmlt.apis.inference import Tracker
from mmlt.core import cache
from mmlt.core.association import build_associator
from mmlt.core.association.replay import SequenceDetections, stack_motions
from mmlt.core.camera import CameraFollower
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.core.metrics import count_sequence, report
from mmlt.core.sequence import Split, VideoSequence, relabel
from mmlt.core.structures import Detections
from mmlt.core.video import open_source
from mmlt.inference.pipeline import Detector

logger = logging.getLogger(__name__)

METRICS = ('HOTA', 'IDF1', 'MOTA')
OUTPUTS_VERSION = 1
MIN_SCORE = 0.05
"""Network outputs are kept down to this score, the lowest that a search tries."""
MIN_GAIN = 0.1
"""A setting changes only if it gains this many points, so that noise does not move it."""


@dataclass(frozen=True)
class Tuning:
    """The best settings found, with the scores in percent of the first settings and of the best."""

    settings: dict[str, Any]
    before: float
    after: float

    def as_options(self) -> str:
        """The settings as options of ``mmlt track`` and ``mmlt associate``."""
        changes = [f'{key}={value}' for key, value in self.settings.items() if key != 'type']
        return ' '.join(['--association', self.settings['type'], *(['--set', *changes] if changes else [])])

    def as_config(self) -> str:
        """The settings as a line of a config."""
        arguments = ', '.join(f'{key}={value!r}' for key, value in self.settings.items())
        return f'model = dict(association=dict(_delete_=True, {arguments}))'


def tune(
    data: str | Path,
    source: str | Path,
    *,
    split: Split = 'all',
    association: Mapping[str, Any] | None = None,
    offline: bool = False,
    metric: str = 'HOTA',
    trials: int = 100,
    device: str | None = None,
    dialect: str | None = None,
    frame_offset: int = 0,
    input_frame_offset: int = 0,
) -> Tuning:
    """Change one setting at a time, for as long as the combined score rises.

    Args:
        data: Annotated sequences, which should not be those that the result is to be judged on.
        source: Detections as for `associate`, or a checkpoint or ONNX file, whose outputs are cached.
        split: The frames to use of each sequence.
        association: The ``type`` to tune, and settings to hold fixed. By default the checkpoint's type, or
            ``fusion``.
        offline: Score the tracks after offline refinement.
        metric: One of `METRICS`.
        trials: The most settings to try.
        device: Where a checkpoint runs.
        dialect: As for `find_sequences`.
        frame_offset: As for `find_sequences`.
        input_frame_offset: Added to the frame numbers of the detections.
    """
    if metric not in METRICS or trials < 1:
        raise MmltError(f'Tuning needs at least one trial, and a metric among {", ".join(METRICS)}.')
    source, fixed = Path(source), dict(association or {})
    sequences = [s for s in find_sequences(data, split, dialect, frame_offset) if s.annotations is not None]
    if not sequences:
        raise MmltError(f'{data} has no ground truth (gt/gt.txt). Tune on annotated sequences.')
    is_detections = source.is_dir() or source.suffix.lower() in ('', '.txt', '.npz')
    tracker = None if is_detections else Tracker(source, fixed, device)
    start = {'type': 'fusion'} | (tracker.association if tracker else fixed)
    associator = build_associator(start, sequences[0].fps)
    if tracker:
        floor = min(MIN_SCORE, associator.min_score)
        recordings = [_network_outputs(tracker, source, sequence, floor) for sequence in sequences]
    else:
        files = zip(sequences, detection_files(source, sequences), strict=True)
        recordings = [read_recording(*pair, associator.uses_images, input_frame_offset) for pair in files]

    def score(settings: Mapping[str, Any]) -> float:
        counts = {
            r.sequence.name: count_sequence(r.sequence, tracks_of(r, settings, offline)) for r in recordings
        }
        return report(counts)['combined'][metric]

    has_embeddings = any(recording.detections.embeddings is not None for recording in recordings)
    space = {
        key: values
        for key, values in associator.search_space.items()
        if key not in fixed and (has_embeddings or not key.startswith('appearance'))
    }
    return _search(score, start, {key: getattr(associator, key) for key in space}, space, trials)


def _search(
    score: Callable[[Mapping[str, Any]], float],
    start: dict[str, Any],
    initial: dict[str, Any],
    space: Mapping[str, tuple[float, ...]],
    trials: int,
) -> Tuning:
    """Coordinate ascent from ``start``, whose values for the keys of ``space`` are ``initial``."""
    scores: dict[tuple, float] = {}
    with tqdm(desc='Tuning', total=trials, unit='trial', disable=None) as bar:

        def attempt(point: dict[str, Any]) -> float:
            key = tuple(point.values())
            if key not in scores and len(scores) < trials:
                scores[key] = score(start | point)
                bar.update()
            return scores.get(key, -np.inf)

        best, last_round = initial, None
        before = attempt(best)
        while best != last_round:
            last_round = best
            for name, values in space.items():
                rival = max((best | {name: value} for value in values), key=attempt)
                if attempt(rival) >= attempt(best) + MIN_GAIN:
                    best = rival
        bar.total = bar.n
        changed = {name: value for name, value in best.items() if value != initial[name]}
        return Tuning(start | changed, before, attempt(best))


def _network_outputs(
    tracker: Tracker, checkpoint: Path, sequence: VideoSequence, min_score: float
) -> SequenceDetections:
    """What the network finds in a sequence, cached under the contents of the checkpoint and of the frames."""
    weights = cache.file_digests(checkpoint.parent, [checkpoint])
    images = cache.file_digests(sequence.path, map(sequence.image_path, sequence.frames))
    path = cache.asset_path('outputs', '.safetensors', OUTPUTS_VERSION, min_score, weights, images)
    if path.exists():
        logger.info(f'{sequence.name}: using the cached outputs of {checkpoint}.')
    else:
        cache.write_arrays(path, **_run_network(tracker, sequence, min_score))
    try:
        arrays = cache.read_arrays(path)
    except MmltError:
        raise MmltError(f'{path} is damaged. Delete it and tune again.') from None
    frames, motions = arrays.pop('frames') + sequence.frames.start, arrays.pop('motions')
    found = Detections(**arrays)
    if len(tracker.classes) > 1 or len(sequence.classes) > 1:
        found = replace(found, labels=relabel(found.labels, tracker.classes, sequence.classes))
    known = found.labels >= 0
    return SequenceDetections(sequence, frames[known], found[known], motions)


def _run_network(tracker: Tracker, sequence: VideoSequence, min_score: float) -> dict[str, np.ndarray]:
    """The columns of all detections, their frames counted from the first in use, and the camera's motions."""
    if not sequence.frames:
        raise MmltError(f'{sequence.name} has no frames in this split. Choose another --split.')
    follower, found, motions = CameraFollower(), [], []
    with open_source(sequence) as source:
        observations = Detector(tracker.network, source.size, min_score, thumbnails=True).over(source)
        for detections, view in tqdm(observations, sequence.name, source.length, unit='frame', disable=None):
            found.append(detections)
            motions.append(follower.follow(view, detections))
    columns = {name: v for name, v in vars(Detections.concatenate(found)).items() if v is not None}
    frames = np.repeat(np.arange(len(found)), [len(part) for part in found])
    return {**columns, 'frames': frames, 'motions': stack_motions(motions)}
