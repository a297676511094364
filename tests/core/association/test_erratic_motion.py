"""The defaults beside the ``trackers`` package on dancers, whose true boxes are degraded into detections."""

import numpy as np
import supervision
import trackers

from mmlt.core.association import build_associator
from mmlt.core.boxes import area, intersection, iou
from mmlt.core.formats import find_sequences
from mmlt.core.metrics import count_sequence, report
from mmlt.core.structures import BoxTable, Detections, Tracks


def detect(boxes, rng):
    """The more of a box that nearer ones cover, the noisier, weaker and more often missed it is."""
    nearer = boxes[:, 3] > boxes[:, None, 3]
    covered = (intersection(boxes[:, None], boxes) * nearer).max(axis=1) / area(boxes)
    seen = ((iou(boxes, boxes) * nearer).max(axis=1) < 0.75) & (
        rng.random(len(boxes)) > 0.02 + 0.4 * covered**4
    )
    noise = (0.02 + 0.04 * covered[:, None]) * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    scores = rng.normal(0.9 - 0.45 * covered**3, 0.03 + 0.12 * covered).clip(0.05, 0.99)
    return Detections(rng.normal(boxes, noise), scores, np.zeros(len(boxes), np.int64))[seen]


def peer(name, fps):
    tracker = getattr(trackers, name)(frame_rate=fps)

    def update(found):
        kept = tracker.update(
            supervision.Detections(found.boxes, confidence=found.scores, class_id=found.labels)
        )
        kept = kept[kept.tracker_id >= 0]
        return Tracks(kept.xyxy, kept.tracker_id, np.ones(len(kept)), np.zeros(len(kept), np.int64))

    return update


def test_the_defaults_beat_the_peers(real_data):
    rng, counts = np.random.default_rng(0), {}
    for sequence in find_sequences(real_data / 'labels/DanceTrack'):
        frames = [detect(sequence.annotations.at(frame).boxes, rng) for frame in sequence.frames]
        rivals = {
            name: peer(name, sequence.fps) for name in ('ByteTrackTracker', 'OCSORTTracker', 'BoTSORTTracker')
        }
        for name, update in {'fusion': build_associator({}, sequence.fps).update, **rivals}.items():
            tracks = BoxTable.from_tracks(sequence.frames, list(map(update, frames)))
            counts.setdefault(name, {})[sequence.name] = count_sequence(sequence, tracks)
    scores = {name: round(report(parts)['combined']['HOTA'], 1) for name, parts in counts.items()}
    print(scores)
    assert max(scores, key=scores.get) == 'fusion'
