"""The paired mode, in which the configs' embeddings are trained on one detector and share its boxes."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config

from mmlt.apis.inference import Tracker
from mmlt.core.errors import MmltError
from mmlt.core.formats import ResultFiles, VideoInfo
from mmlt.core.formats.playback import open_sequence
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Detections, Tracks
from mmlt.inference.pipeline import observe

_MAY_DIFFER = 'reid_head', 'appearance_head', 'association'


def paired_config(configs: Mapping[str, Config]) -> Config:
    """The first config, with a `PairedFairMOT` that has a variant for each."""
    (first_name, first), *others = configs.items()
    if first.model.type.removeprefix('mmlt.') != 'FairMOT':
        raise MmltError(
            f'--paired compares the embeddings of FairMOT, and {first_name} has a {first.model.type}.'
        )
    shared = _shared_settings(first)
    for name, cfg in others:
        own = _shared_settings(cfg)
        if differing := [key for key in shared | own if shared.get(key) != own.get(key)]:
            raise MmltError(
                f'{name} differs from {first_name} in {", ".join(differing)}. With --paired, configs share '
                f"one detector, so they may differ only in the model's {', '.join(_MAY_DIFFER)}."
            )
    paired = Config(first.to_dict(), filename=first.filename)
    paired.model.type = 'mmlt.PairedFairMOT'
    paired.model.variants = [
        dict(reid_head=cfg.model.reid_head, appearance_head=cfg.model.get('appearance_head'))
        for cfg in configs.values()
    ]
    return paired


def _shared_settings(cfg: Config) -> dict[str, Any]:
    settings = cfg.to_dict()
    model = {f'model.{key}': value for key, value in settings.pop('model').items() if key not in _MAY_DIFFER}
    return settings | model


def _split_variants(detections: Detections, count: int) -> list[Detections]:
    """The same boxes with each of the ``count`` embeddings that lie side by side in theirs."""
    if detections.embeddings is None:
        return [detections] * count
    parts = np.hsplit(detections.embeddings, count)
    return [replace(detections, embeddings=np.ascontiguousarray(part)) for part in parts]


def track_variants(
    tracker: Tracker, sequences: list[VideoSequence], variants: Mapping[Path, Mapping[str, Any]]
) -> None:
    """Detect once, and associate with each variant's embeddings.

    Args:
        tracker: Of a `PairedFairMOT`.
        sequences: To track.
        variants: In the model's order, the folder for each one's results and its associator's settings.
    """
    for sequence in sequences:
        tables = _track(tracker, sequence, list(variants.values()))
        for (folder, settings), table in zip(variants.items(), tables, strict=True):
            made_by = {**tracker.describe(), 'settings': settings}
            with ResultFiles(folder, VideoInfo.of_sequence(sequence), made_by) as files:
                files.write_table(table)


def _track(
    tracker: Tracker, sequence: VideoSequence, associations: list[Mapping[str, Any]]
) -> list[BoxTable]:
    frames: list[int] = []
    tracks: list[list[Tracks]] = [[] for _ in associations]
    with open_sequence(sequence) as source:
        pipelines = (replace(tracker.pipeline, association=settings) for settings in associations)
        videos = [pipeline.start(source.size, source.fps / sequence.frames.step) for pipeline in pipelines]
        min_score = min(video.associator.min_score or tracker.detector.score_floor for video in videos)
        detector = tracker.detector.start(source.size, min_score, wants_images=True)
        with closing(observe(detector, source)) as observed:
            for frame, seen in observed:
                frames.append(frame.number)
                variants = _split_variants(seen.detections, len(videos))
                for video, found, own in zip(videos, variants, tracks, strict=True):
                    own += video.finish([frame], [seen._replace(detections=found)])
    return [BoxTable.from_tracks(frames, own) for own in tracks]
