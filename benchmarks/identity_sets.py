"""The real detections on which association is scored and fitted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mmlt.apis.associate import read_found
from mmlt.core.association import build_associator
from mmlt.core.association.replay import SequenceDetections
from mmlt.core.formats import find_sequences
from mmlt.core.metrics import count_sequence, report
from mmlt.core.structures import BoxTable
from mmlt.inference.appearance import Appearance
from mmlt.inference.gathering import with_frame_cues


@dataclass(frozen=True)
class Sets:
    """Each set is a list of sequences with their detections, and is read on first use.

    Attributes:
        data: A folder with ``labels/``, ``detections/``, ``dance/``, ``cars/`` and ``mini/``.
        outputs: A folder with ``fairmot/outputs.npz`` and ``detr/outputs.npz``.
    """

    data: Path
    outputs: Path

    @cached_property
    def mot17(self) -> list[SequenceDetections]:
        """YOLOX on the second halves."""
        return _read(self.data / 'labels/MOT17', self.data / 'detections/MOT17', 'second-half')

    def thinned(self, step: int, phases: Iterable[int]) -> list[SequenceDetections]:
        """`mot17` as if it had been filmed at a lower rate, starting from each of several frames."""
        return [_thin(found, step, phase) for found in self.mot17 for phase in phases]

    def boxes_only(self, name: str) -> list[SequenceDetections]:
        """``dance`` or ``cars``."""
        return _read(self.data / name / 'labels', self.data / name / 'detections', 'all')

    def mini(self, model: str, split: str, benchmark: str = '') -> list[SequenceDetections]:
        """A model's outputs, with the camera's motion and the colours that ``mmlt associate`` adds."""
        associator, colour = build_associator({}, 30), Appearance()
        sequences = _read(self.data / 'mini' / benchmark, self.outputs / model / 'outputs.npz', split)
        return [with_frame_cues(found, associator, colour) for found in sequences]

    def scored(self) -> Iterator[tuple[str, list[SequenceDetections]]]:
        """The rows of the table."""
        yield 'MOT17, second halves', self.mot17
        yield 'The same, every 5th frame', self.thinned(5, [0])
        yield 'The same, every 15th frame', self.thinned(15, [0, 5, 10])
        yield 'DanceTrack, 10 sequences', self.boxes_only('dance')
        yield 'KITTI cars, 11 sequences', self.boxes_only('cars')
        for name, model in ('Official FairMOT', 'fairmot'), ('DETR', 'detr'):
            if (self.outputs / model).is_dir():
                yield f'{name}, with frames', self.mini(model, 'second-half')


def hota(sequences: list[SequenceDetections], results: Iterable[BoxTable]) -> float:
    """The combined score of one result for each sequence."""
    pairs = enumerate(zip(sequences, results, strict=True))
    counts = {str(index): count_sequence(found.sequence, tracks) for index, (found, tracks) in pairs}
    return report(counts)['combined']['HOTA']


def _read(labels: Path, detections: Path, split: str) -> list[SequenceDetections]:
    return list(read_found(find_sequences(labels, split), detections, 0))


def _thin(found: SequenceDetections, step: int, phase: int) -> SequenceDetections:
    """Keep every ``step``-th frame, and number those afresh."""
    sequence = found.sequence
    kept = sequence.frames[phase::step]
    truth = sequence.with_frames(kept).annotations
    rows = sequence.with_frames(kept).uses(found.frames)
    thinned = replace(
        sequence,
        length=len(kept),
        frames=range(len(kept)),
        fps=sequence.fps / step,
        annotations=replace(truth, frames=(truth.frames - kept.start) // step),
        annotated_span=None,
    )
    return SequenceDetections(thinned, (found.frames[rows] - kept.start) // step, found.detections[rows])
