"""Searching for the association settings that score best on annotated sequences."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from tqdm import tqdm

from mmlt.apis.associate import associator_for, read_found, refined
from mmlt.apis.clips import Selection
from mmlt.apis.inference import Model, Tracker, settings_of
from mmlt.core.association import search_space
from mmlt.core.association.replay import SequenceDetections
from mmlt.core.class_map import warn_of_unused_names
from mmlt.core.errors import MmltError
from mmlt.core.formats import ReadOptions, find_sequences, keep_annotated, match_classes
from mmlt.core.formats.named_results import NAMED_SUFFIXES
from mmlt.core.formats.results import FrameOffset
from mmlt.core.metrics import count_sequence, report
from mmlt.core.seen import SeenFrames
from mmlt.core.sequence import VideoSequence
from mmlt.core.splits import Split
from mmlt.inference.appearance import Appearance, Embedder
from mmlt.inference.detectors import DETECTORS
from mmlt.inference.gathering import gather_detections, part_of, with_frame_cues

logger = logging.getLogger(__name__)

METRICS = ('HOTA', 'IDF1', 'MOTA')
SEARCHED_SHARE = 2 / 3
"""The search has this much of each sequence's frames, and the score that is reported has the rest."""
MIN_SCORE = 0.05
"""A model's outputs are kept down to this score, the lowest that a search tries."""
MIN_GAIN = 0.1
"""A setting changes only if it gains this many points, so that noise does not move it."""


class Change(NamedTuple):
    """A metric in percent, with the first settings and with the best."""

    before: float
    after: float


@dataclass(frozen=True)
class Tuning:
    """What a search found.

    Attributes:
        settings: The best on the frames that were searched.
        searched: The score there, which flatters them.
        held_out: The score on frames that neither the search nor the model's training has seen.
    """

    settings: dict[str, Any]
    searched: Change
    held_out: Change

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
    source: Model,
    *,
    split: Split = 'all',
    frames: range | slice | None = None,
    stride: int = 1,
    classes: Sequence[str | int] | None = None,
    input_size: tuple[int, int] | None = None,
    appearance: str | Embedder | None = 'auto',
    association: str | Mapping[str, Any] | None = None,
    device: str | None = None,
    offline: bool = False,
    metric: str = 'HOTA',
    trials: int = 100,
    include_seen: bool = False,
    save: str | Path | None = None,
    input_frame_offset: FrameOffset = 0,
    **reading: Unpack[ReadOptions],
) -> Tuning:
    """Search for the association settings that score best, and score them on held-out frames.

    The search changes one setting at a time, for as long as the score rises.

    Example:
        >>> tuning = tune('data', 'best.pth', trials=20, save='tuned.pth')
        >>> print(tuning.settings, tuning.held_out.before, tuning.held_out.after)

    Args:
        data: Annotated sequences.
        source: Detections as for `associate`, or a model as for `Tracker`, whose outputs are cached.
        split: The part to use of each sequence, by name or as fractions.
        frames: The frames to use of each sequence, counted from 0.
        stride: Use only every so many frames.
        classes: As for `Tracker`.
        input_size: As for `Tracker`.
        appearance: As for `Tracker`.
        association: The ``type`` to tune, and settings to hold fixed. By default the model's type, or
            ``fusion``.
        device: As for `Tracker`.
        offline: Score the tracks after offline revision.
        metric: ``HOTA``, ``IDF1`` or ``MOTA``.
        trials: The most settings to try.
        include_seen: Also use the frames that the model was trained or tuned on.
        save: Where to write a copy of the model that has the best settings.
        input_frame_offset: Added to the frame numbers of the detections.
        **reading: How to read the data; see `find_sequences`.
    """
    if metric not in METRICS:
        raise MmltError(f'There is no metric {metric!r} to tune for. Choose from {", ".join(METRICS)}.')
    if trials < 1:
        raise MmltError(f'Tuning needs at least one trial, not {trials}.')
    selection, fixed = Selection(split, frames, stride), settings_of(association)
    sequences = [selection.of_sequence(s) for s in keep_annotated(find_sequences(data, **reading), data)]
    if _is_detections(source):
        if save or input_size or classes is not None:
            raise MmltError(f'--save, --input-size and --classes need a model, and {source} is detections.')
        tracker, start, seen = None, {'type': 'fusion'} | fixed, SeenFrames()
        stage = Appearance(appearance, device)
    else:
        tracker = Tracker(
            source, fixed, device, classes=classes, input_size=input_size, appearance=appearance
        )
        start, seen = {'type': 'fusion'} | tracker.association, tracker.detector.seen
        stage = tracker.pipeline.appearance
        if save:
            tracker.detector.check_save(Path(save))
    parts = _divide(sequences, SeenFrames() if include_seen else seen)
    if tracker is None:
        detected = read_found(parts.untrained, Path(str(source)), input_frame_offset)
    else:
        detected = (_detect(tracker, sequence) for sequence in parts.untrained)
    gathered = {
        found.sequence.name: with_frame_cues(found, associator_for(found.sequence, start), stage)
        for found in detected
    }
    warn_of_unused_names(sequence.class_map for sequence in sequences)
    floor = tracker.detector.score_floor if tracker else -np.inf

    def scorer_on(part: list[VideoSequence]) -> _Scorer:
        detections = [part_of(gathered[sequence.name], sequence) for sequence in part]
        return _Scorer(detections, floor, offline, metric)

    best, searched = _search(scorer_on(parts.searched), start, fixed, trials)
    if tracker and save:
        tracker.detector.save(Path(save), best, seen.add('tuned', parts.searched))
    held_out = scorer_on(parts.held_out)
    before = held_out(start)
    return Tuning(best, searched, Change(before, before if best == start else held_out(best)))


def _is_detections(source: Model) -> bool:
    if not isinstance(source, str | Path):
        return False
    path = Path(source)
    if path.is_dir():
        return not any(detector.matches(str(source)) for detector in DETECTORS.values())
    return path.suffix.lower() in ('.txt', '.npz', *NAMED_SUFFIXES)


class _Parts(NamedTuple):
    """The frames that the model was not trained on, those of them to search, and those to hold out."""

    untrained: list[VideoSequence]
    searched: list[VideoSequence]
    held_out: list[VideoSequence]


def _divide(sequences: list[VideoSequence], seen: SeenFrames) -> _Parts:
    """Divide each sequence in time.

    A model is too good on its training frames to tune there. Frames that only chose its epoch or its earlier
    settings can be searched, but cannot be held out.
    """
    untrained = [rest for rest in map(seen.only('trained').unseen, sequences) if rest is not None]
    early = [sequence.split((0, SEARCHED_SHARE)) for sequence in untrained]
    late = [seen.unseen(sequence.split((SEARCHED_SHARE, 1))) for sequence in untrained]
    searched = [part for part in early if part.annotations]
    held_out = [part for part in late if part is not None and part.annotations]
    if not searched or not held_out:
        cause = 'that the model was not trained on ' if any(map(seen.uses, sequences)) else ''
        remedy = ', or pass --include-seen for a score that flatters the model' if cause else ''
        raise MmltError(
            f'There are too few annotated frames {cause}to search some and score the others. Use more '
            f'data{remedy}.'
        )
    return _Parts(untrained, searched, held_out)


def _detect(tracker: Tracker, sequence: VideoSequence) -> SequenceDetections:
    """The model's detections of the wanted classes, labelled as the sequence is."""
    min_score = associator_for(sequence, tracker.association).min_score
    if not 0 < min_score < MIN_SCORE:
        min_score = MIN_SCORE
    found = gather_detections(tracker.detector, sequence, min_score)
    labels = tracker.pipeline.keep.relabel(found.detections.labels)
    labels = match_classes(labels, tracker.classes, sequence)
    detections = replace(found.detections, labels=labels)
    return replace(found, frames=found.frames[labels >= 0], detections=detections[labels >= 0])


@dataclass
class _Scorer:
    """Scores settings on some sequences together."""

    sequences: list[SequenceDetections]
    score_floor: float
    offline: bool
    metric: str

    def __call__(self, settings: Mapping[str, Any]) -> float:
        counts = {}
        for found in self.sequences:
            associator = associator_for(found.sequence, settings)
            # In tracking, the detector's own floor applies where the associator sets none.
            if associator.min_score <= 0:
                kept = found.detections.scores >= self.score_floor
                found = replace(found, frames=found.frames[kept], detections=found.detections[kept])
            table = found.replay(associator)
            table = refined(table, found) if self.offline else table
            counts[found.sequence.name] = count_sequence(found.sequence, table)
        return report(counts)['combined'][self.metric]


def _search(
    scorer: _Scorer, start: dict[str, Any], fixed: Mapping[str, Any], trials: int
) -> tuple[dict[str, Any], Change]:
    """The best settings for ``scorer`` and their gain: ``start``, with any that are not ``fixed`` changed."""
    detections = [found.detections for found in scorer.sequences]
    associator = associator_for(scorer.sequences[0].sequence, start)
    has_embeddings = any(part.embeddings is not None for part in detections)
    space = {
        name: values
        for name, values in search_space(associator, np.concatenate([d.scores for d in detections])).items()
        if name not in fixed and (has_embeddings or not name.startswith('appearance'))
    }
    initial = {name: getattr(associator, name) for name in space}
    best, change = _coordinate_ascent(lambda point: scorer(start | point), initial, space, trials)
    return start | {name: value for name, value in best.items() if value != initial[name]}, change


def _coordinate_ascent(
    score: Callable[[dict[str, Any]], float],
    initial: dict[str, Any],
    space: Mapping[str, Sequence[Any]],
    trials: int,
) -> tuple[dict[str, Any], Change]:
    """Try each setting's values in turn, and go round until nothing gains or the trials are spent."""
    scores: dict[tuple[Any, ...], float] = {}
    with tqdm(desc='Tuning', total=trials, unit='trial', disable=None) as bar:

        def attempt(point: dict[str, Any]) -> float:
            key = tuple(point.values())
            if key not in scores and len(scores) < trials:
                scores[key] = score(point)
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
        return best, Change(before, attempt(best))
