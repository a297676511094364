"""Each ID switch, each run of misses and each run of false boxes, as a row of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmlt.core.metrics.clear import ClearMatches
from mmlt.core.metrics.counting import MatchedClass
from mmlt.core.review.causes import CAUSES, Evidence, Explanation
from mmlt.core.review.histories import NONE, History, Runs, pick
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Columns


@dataclass(frozen=True, eq=False)
class Events(Columns):
    """E errors of one class. Frames count from 0, and an id that does not apply is -1.

    Attributes:
        causes: Indices into `CAUSES`, which also tell the kind.
        frames: The first frame. For a switch, the first with the new id.
        last_frames: The last frame.
        key_frames: The frame that shows the cause best.
        lengths: The boxes missed or false. 1 for a switch.
        boxes: (E, 4), in the first frame: the true box, or the predicted one of a false run.
        true_ids: The identity. For a false run, the one that it lies on or had followed.
        predicted_ids: The new id of a switch, the id of a false run, or the id that came near a miss.
        previous_ids: The id that last matched the identity, before a switch or a miss.
        other_ids: The other identity of a swap.
        gaps: The frames without a match before a switch.
        track_lengths: The boxes of the identity or, where there is none, of the predicted track.
        identity_errors: The boxes, true or predicted, that IDF1 counts as wrong because of this error.
    """

    causes: np.ndarray
    frames: np.ndarray
    last_frames: np.ndarray
    key_frames: np.ndarray
    lengths: np.ndarray
    boxes: np.ndarray
    true_ids: np.ndarray
    predicted_ids: np.ndarray
    previous_ids: np.ndarray
    other_ids: np.ndarray
    gaps: np.ndarray
    track_lengths: np.ndarray
    identity_errors: np.ndarray

    def are(self, kind: str) -> np.ndarray:
        """(E,) mask of the events of one kind: ``switch``, ``miss`` or ``false``."""
        return np.array([cause.kind == kind for cause in CAUSES])[self.causes]


class ClassErrors(NamedTuple):
    """The errors of one class in one sequence.

    Attributes:
        name: The class.
        truth: Its true boxes.
        predicted: Its predictions.
        events: The switches, then one for each of ``misses``, then one for each of ``false``.
        misses: The runs of true boxes without a match.
        false: The runs of predictions without a match.
    """

    name: str
    truth: History
    predicted: History
    events: Events
    misses: Runs
    false: Runs

    @property
    def switches(self) -> Events:
        """The events that are ID switches."""
        return self.events[self.events.are('switch')]


def find_errors(sequence: VideoSequence, classes: Sequence[MatchedClass]) -> list[ClassErrors]:
    """List and explain the errors that CLEAR counts.

    Example:
        >>> (people,) = find_errors(sequence, list(match_boxes(sequence, results)))
        >>> people.switches.frames, people.switches.true_ids

    Args:
        sequence: With ground truth.
        classes: Its matches, from `mmlt.core.metrics.counting.match_boxes`.
    """
    histories = [History.both(matched) for matched in classes]
    if not histories:
        return []
    all_missed, all_false = (_unmatched(side) for side in zip(*histories, strict=True))
    errors = []
    for (scored, matches), (truth, predicted) in zip(classes, histories, strict=True):
        label = sequence.classes.index(scored.name)
        evidence = Evidence(sequence, truth, predicted, matches.pairs)
        misses, false = truth.runs(~truth.matched), predicted.runs(~predicted.matched)
        why_missed = _for_all(truth, evidence.explain_misses, all_false[all_false.labels != label])
        why_false = _for_all(predicted, evidence.explain_false, all_missed[all_missed.labels != label])
        miss_events = _miss_events(truth, predicted, misses, why_missed)
        run_causes = misses.spread(miss_events.causes, len(truth.table))
        parts = [
            _switch_events(truth, predicted, matches.clear, evidence, run_causes),
            miss_events,
            _false_events(truth, predicted, false, why_false),
        ]
        errors.append(ClassErrors(scored.name, truth, predicted, Events.concatenate(parts), misses, false))
    return errors


def _unmatched(sides: Sequence[History]) -> BoxTable:
    """The boxes without a match, of all classes."""
    table = BoxTable.concatenate([side.table[~side.matched] for side in sides])
    return table[np.argsort(table.frames, kind='stable')]


def _for_all(
    side: History, explain: Callable[[np.ndarray, BoxTable], Explanation], elsewhere: BoxTable
) -> Explanation:
    """Explain a side's unmatched boxes, in (N,) arrays over all its boxes."""
    unmatched = np.flatnonzero(~side.matched)
    causes, involved = np.full((2, len(side.table)), NONE)
    causes[unmatched], involved[unmatched] = explain(unmatched, elsewhere)
    return Explanation(causes, involved)


def _switch_events(
    truth: History, predicted: History, clear: ClearMatches, evidence: Evidence, miss_causes: np.ndarray
) -> Events:
    after = clear.rows[clear.switched]
    before = truth.last_match[after]
    causes, other_ids = evidence.explain_switches(after, miss_causes)
    frames = truth.table.frames[after]
    return Events(
        causes=causes,
        frames=frames,
        last_frames=frames,
        key_frames=frames,
        lengths=np.ones(len(after), np.int64),
        boxes=truth.table.boxes[after],
        true_ids=truth.table.ids[after],
        predicted_ids=predicted.table.ids[truth.partners[after]],
        previous_ids=predicted.table.ids[truth.partners[before]],
        other_ids=other_ids,
        gaps=frames - truth.table.frames[before] - truth.stride,
        track_lengths=truth.lengths[truth.tracks[after]],
        identity_errors=_blame_switches(truth, predicted, clear),
    )


def _blame_switches(truth: History, predicted: History, clear: ClearMatches) -> np.ndarray:
    """(S,) the boxes that CLEAR matches but IDF1 counts as wrong, for each switch.

    Switches cut an identity's matches into stretches with one id each. A stretch with a wrong id is the
    fault of the switch that begins it. The first stretch is the fault of the switch that ends it.
    """
    wrong = 2 - truth.credited[clear.rows].astype(int) - predicted.credited[clear.columns]
    switch_tracks = clear.tracks[clear.switched]
    tracks_and_end = np.append(switch_tracks, NONE)
    latest = np.cumsum(clear.switched) - 1  # The last switch up to each match, perhaps another track's.
    blamed = np.where(tracks_and_end[latest] == clear.tracks, latest, latest + 1)
    has_switch = tracks_and_end[blamed] == clear.tracks
    return np.bincount(blamed[has_switch], wrong[has_switch], len(switch_tracks)).astype(np.int64)


def _miss_events(truth: History, predicted: History, runs: Runs, why: Explanation) -> Events:
    firsts, typical = runs.firsts, _typical_boxes(runs, why.causes)
    return Events(
        **_extent(truth, runs, typical),
        causes=why.causes[typical],
        true_ids=truth.table.ids[firsts],
        predicted_ids=why.involved[typical],
        previous_ids=pick(predicted.table.ids, pick(truth.partners, truth.last_match[firsts])),
        track_lengths=truth.lengths[truth.tracks[firsts]],
    )


def _false_events(truth: History, predicted: History, runs: Runs, why: Explanation) -> Events:
    firsts, typical = runs.firsts, _typical_boxes(runs, why.causes)
    true_ids = why.involved[typical]
    own_lengths = predicted.lengths[predicted.tracks[firsts]]
    return Events(
        **_extent(predicted, runs, typical),
        causes=why.causes[typical],
        true_ids=true_ids,
        predicted_ids=predicted.table.ids[firsts],
        previous_ids=np.full(len(firsts), NONE),
        track_lengths=np.where(true_ids == NONE, own_lengths, truth.length_of(true_ids)),
    )


def _extent(side: History, runs: Runs, typical: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that a run of misses and a run of false boxes fill alike."""
    frames = side.table.frames
    return {
        'frames': frames[runs.firsts],
        'last_frames': frames[runs.lasts],
        'key_frames': frames[typical],
        'lengths': runs.lengths,
        'boxes': side.table.boxes[runs.firsts],
        'other_ids': np.full(len(typical), NONE),
        'gaps': np.full(len(typical), NONE),
        'identity_errors': runs.count_in(~side.credited),
    }


def _typical_boxes(runs: Runs, causes: np.ndarray) -> np.ndarray:
    """(R,) the middle one of each run's boxes that have its commonest cause. The run takes that cause."""
    owners, causes = runs.owners, causes[runs.members]
    tally = np.bincount(owners * len(CAUSES) + causes, minlength=len(runs.starts) * len(CAUSES))
    votes = tally.reshape(-1, len(CAUSES))
    agreeing = runs.members[causes == votes.argmax(axis=1)[owners]]
    counts = votes.max(axis=1)
    return agreeing[np.cumsum(counts) - counts + counts // 2]
