"""Annotated sequences as a dataset of frames."""

import hashlib
from collections import abc
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from mmlt.core.sequence import VideoSequence
from mmlt.datasets.roots import read_roots
from mmlt.datasets.transforms.sample import Sample, keep_visible
from mmlt.registry import DATASETS, TRANSFORMS


@DATASETS.register_module()
class MOTDataset(Dataset[Sample]):
    """Frames, or pairs of frames, read from annotation folders as they are.

    Args:
        roots: Sequences, or folders to search for them, within ``data_root``.
        pipeline: The transforms, starting with the image loader.
        data_root: The folder that holds ``MOT17/`` and so on.
        split: ``all``, ``first-half``, ``second-half``, or (start, stop) as fractions of each sequence.
        sva: A transform to run right after the loader, usually `TailTrajectoryContinuation`.
        dva: A transform to run after that, usually `DiffusionBackgroundStyle`.
        pair_gap: If not 0, each frame is paired with one up to this far away, in random order.
        min_visibility: Train only on boxes more visible than this, or of unknown visibility.
        classes: The class names, in label order. By default, all that the data has.
        dialect: The annotation format, where it should not be recognised from the files.
        frame_offset: Added to the files' frame numbers: 1 for files that count from 0.
        input_size: The network's (width, height), for the transforms. `DatasetHook` sets the model's.
        test_mode: Give frames without their boxes, from sequences that need no ground truth.

    Attributes:
        sequences: Their identities are numbered densely, in order of name and track id.
        bound_transforms: The transforms that have planned their work on the sequences.
    """

    def __init__(
        self,
        roots: abc.Sequence[str] | str,
        pipeline: abc.Sequence[Any],
        data_root: str = 'data',
        split: str | tuple[float, float] = 'all',
        sva: dict[str, Any] | None = None,
        dva: dict[str, Any] | None = None,
        pair_gap: int = 0,
        min_visibility: float | None = None,
        classes: abc.Sequence[str] | None = None,
        dialect: str | None = None,
        frame_offset: int = 0,
        input_size: tuple[int, int] | None = (1088, 608),
        test_mode: bool = False,
    ) -> None:
        self.pair_gap, self.input_size, self.test_mode = pair_gap, input_size, test_mode
        self.sequences: list[VideoSequence] = []
        self.num_identities = 0
        found = read_roots(Path(data_root), roots, split, classes, dialect, frame_offset, not test_mode)
        for sequence in found:
            self.sequences.append(replace(sequence, first_identity=self.num_identities))
            self.num_identities += len(sequence.track_ids)
        self.starts = np.cumsum([0, *(len(sequence.frames) for sequence in self.sequences)])

        visible = None if min_visibility is None else partial(keep_visible, threshold=min_visibility)
        steps = [*pipeline[:1], *filter(None, (sva, dva, visible)), *pipeline[1:]]
        self.transforms = [step if callable(step) else TRANSFORMS.build(step) for step in steps]
        self.bound_transforms = [step for step in _flatten(self.transforms) if hasattr(step, 'bind')]
        for transform in self.bound_transforms:
            transform.bind(self.sequences)

    @property
    def metainfo(self) -> dict[str, Any]:
        """The class names and, for the metric, a test set's sequences."""
        classes = {'classes': self.sequences[0].classes}
        return {**classes, 'sequences': self.sequences} if self.test_mode else classes

    def identity_counts(self) -> np.ndarray:
        """The (N,) boxes of each identity, with those that transforms add."""
        seen = [
            s.identities(s.annotations.ids[s.annotations.labels >= 0])
            for s in self.sequences
            if s.annotations
        ]
        seen += [t.added_identities() for t in self.bound_transforms if hasattr(t, 'added_identities')]
        identities = np.concatenate(seen)
        return np.bincount(identities[identities >= 0], minlength=self.num_identities)

    def identity_fingerprint(self) -> bytes:
        """A digest of who the identities are, wherever the data lies."""
        return hashlib.sha256(
            repr([(s.name, s.track_ids.tolist()) for s in self.sequences]).encode()
        ).digest()

    def full_init(self) -> None:
        """Nothing is lazy here. mmdet's dataset wrappers call this."""

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: int | tuple[int, int]) -> Sample:
        """One sample. Given (index, seed), it is the same in any worker and after a resume."""
        if isinstance(index, tuple):
            index, seed = index
            np.random.seed(seed)
        return self._run(index, self.transforms)

    def get_data_info(self, index: int) -> Sample:
        """A sample as the pipeline receives it."""
        which = int(np.searchsorted(self.starts, range(len(self))[index], side='right')) - 1
        sequence = self.sequences[which]
        frames = [sequence.frames[index - self.starts[which]]]
        if self.pair_gap:
            frames.append(self._partner(sequence.frames, frames[0]))
            np.random.shuffle(frames)
        first, *rest = (self._describe(sequence, frame) for frame in frames)
        return {**first, 'partner': rest[0]} if rest else first

    def _run(self, index: int, transforms: list[Any]) -> Sample:
        results = self.get_data_info(index)
        for position, transform in enumerate(transforms):
            if hasattr(transform, 'get_indexes'):  # mmdet's protocol for mixing samples
                others = np.atleast_1d(transform.get_indexes(self))
                results['mix_results'] = [self._run(int(other), transforms[:position]) for other in others]
            results = transform(results)
        return results

    def _partner(self, frames: range, frame: int) -> int:
        later = range(frame + 1, min(frame + self.pair_gap + 1, frames.stop))
        choices = later or range(max(frame - self.pair_gap, frames.start), frame) or [frame]
        return choices[np.random.randint(len(choices))]

    def _describe(self, sequence: VideoSequence, frame: int) -> Sample:
        results: Sample = {
            'sequence': sequence.name,
            'frame': frame,
            'frame_id': frame - sequence.frames.start,
            'img_id': frame,
            'ori_video_length': len(sequence.frames),
            'fps': sequence.fps,
            'img_path': str(sequence.image_path(frame)),
            'input_size': self.input_size,
        }
        if self.test_mode or sequence.annotations is None:
            return results
        rows = sequence.annotations.at(frame)
        visibility = np.full(len(rows), np.nan) if rows.visibility is None else rows.visibility
        keep = rows.labels >= 0
        return results | {
            'gt_bboxes': rows.boxes[keep].astype(np.float32),
            'gt_bboxes_labels': rows.labels[keep],
            'gt_instances_ids': sequence.identities(rows.ids[keep]),
            'gt_visibility': visibility[keep],
        }


def _flatten(transforms: abc.Iterable[Any]) -> abc.Iterator[Any]:
    """The transforms, and those inside mmcv's wrappers, which are iterable."""
    for transform in transforms:
        yield transform
        if isinstance(transform, abc.Iterable):
            yield from _flatten(transform)
