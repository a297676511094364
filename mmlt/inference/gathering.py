"""Gathering, once, all that association needs of a sequence, so that it can be replayed without frames."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np
from tqdm import tqdm

from mmlt.core import cache
from mmlt.core.association import Associator
from mmlt.core.association.replay import SequenceDetections, stack_motions
from mmlt.core.camera import CameraFollower, thumbnail
from mmlt.core.errors import MmltError
from mmlt.core.formats.playback import open_sequence
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Detections
from mmlt.core.video import Frame
from mmlt.core.video.images import decoded
from mmlt.core.video.prefetch import batches
from mmlt.inference.appearance import Appearance
from mmlt.inference.detectors import Detector
from mmlt.inference.pipeline import observe

OUTPUTS_VERSION = 1
_READ_AHEAD = 4  # frames


def gather_detections(detector: Detector, sequence: VideoSequence, min_score: float) -> SequenceDetections:
    """What a detector finds in the frames in use, labelled by its own classes, with the camera's motion.

    The outputs of a detector that has a `version` are cached under it, its `hardware` and the contents of
    the frames.
    """
    if (version := detector.version) is None:
        arrays = _run_detector(detector, sequence, min_score)
    else:
        ingredients = OUTPUTS_VERSION, min_score, version, sequence.frames_digest()
        path = cache.asset_path('outputs', '.safetensors', *ingredients)
        if not path.exists():  # Only mmlt 0.1 filed outputs without their hardware.
            path = cache.asset_path('outputs', '.safetensors', *ingredients, detector.hardware)
        if not path.exists():
            cache.write_arrays(path, **_run_detector(detector, sequence, min_score))
        try:
            arrays = cache.read_arrays(path)
        except MmltError:
            raise MmltError(f'{path} is damaged. Delete it and run the command again.') from None
    frames = sequence.frames.start + arrays.pop('frames') * sequence.frames.step
    motions = arrays.pop('motions')
    return SequenceDetections(sequence, frames, Detections(**arrays), motions)


def _run_detector(detector: Detector, sequence: VideoSequence, min_score: float) -> dict[str, np.ndarray]:
    """The columns of all detections, their places among the frames in use, and the camera's motions."""
    follower, found, places = CameraFollower(), [], []
    motions: list[np.ndarray | None] = [None] * len(sequence.frames)
    with open_sequence(sequence) as source:
        observed = observe(detector.start(source.size, min_score, wants_images=True), source)
        with closing(observed):
            for frame, (detections, image) in tqdm(observed, sequence.name, source.length, disable=None):
                assert image is not None
                places.append(sequence.frames.index(frame.number))
                found.append(detections)
                motions[places[-1]] = follower.follow(thumbnail(image, source.size), detections)
    columns = {name: v for name, v in vars(Detections.concatenate(found)).items() if v is not None}
    frames = np.repeat(places, [len(part) for part in found])
    return {**columns, 'frames': frames, 'motions': stack_motions(motions)}


def with_frame_cues(
    found: SequenceDetections, associator: Associator, appearance: Appearance
) -> SequenceDetections:
    """Add what the frames tell: each box's appearance and, unless it is known, the camera's motion."""
    sequence, detections = found.sequence, found.detections
    if not sequence.has_images:
        return replace(found, detections=appearance.add(detections, None, None))
    needs_embeddings = appearance.wants_images(associator)
    needs_motions = associator.uses_images and found.motions is None
    if not (needs_embeddings or needs_motions):
        return found

    follower = CameraFollower()
    motions: list[np.ndarray | None] = [None] * len(sequence.frames)
    embeddings: np.ndarray | None = None
    for number, image in _pictures(sequence):
        size = image.shape[1], image.shape[0]
        rows = slice(*found.frames.searchsorted((number, number + 1)))
        if needs_motions:
            motions[sequence.frames.index(number)] = follower.follow(thumbnail(image, size), detections[rows])
        vectors = appearance.add(detections[rows], image, size).embeddings if needs_embeddings else None
        if vectors is not None:
            if embeddings is None:  # Boxes in frames that have no picture keep zeros, which say nothing.
                embeddings = np.zeros((len(detections), vectors.shape[1]), np.float16)
            embeddings[rows] = vectors
    if needs_embeddings:
        found = replace(found, detections=replace(detections, embeddings=embeddings))
    return replace(found, motions=stack_motions(motions)) if needs_motions else found


def part_of(found: SequenceDetections, sequence: VideoSequence) -> SequenceDetections:
    """What was found in the frames of ``sequence``, which are a stretch of those gathered."""
    first = found.sequence.frames.index(sequence.frames.start)
    places = slice(first, first + len(sequence.frames))
    rows = sequence.uses(found.frames)
    return SequenceDetections(
        sequence,
        found.frames[rows],
        found.detections[rows],
        motions=None if found.motions is None else found.motions[places],
    )


def _pictures(sequence: VideoSequence) -> Iterator[tuple[int, np.ndarray]]:
    """The number and the pixels of each frame in use, which threads decode ahead."""
    with open_sequence(sequence) as source:

        def decode(frame: Frame) -> tuple[int, np.ndarray]:
            return frame.number, decoded(frame.picture, source.size)

        with closing(batches(source.frames(), decode, _READ_AHEAD)) as chunks:
            yield from tqdm(chain.from_iterable(chunks), 'Reading frames', source.length, disable=None)
