"""`MOTDataset` inside MMEngine's and mmdet's wrappers, such as ``RepeatDataset`` and ``ConcatDataset``."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.datasets.mot import MOTDataset, fingerprint_of

USE_MOT_DATASET = (
    "Use dict(type='MOTDataset', roots=[...]), which reads MOT folders and COCO JSON as they are, "
    'and takes several roots.'
)


class Identities(NamedTuple):
    """The identities of a training set.

    Attributes:
        counts: (N,) boxes of each.
        fingerprint: A digest of who they are, wherever the data lies.
        videos: (N,) the index of the video that each is in.
    """

    counts: np.ndarray
    fingerprint: bytes
    videos: np.ndarray


def datasets_in(dataset: Any) -> list[MOTDataset]:
    """The `MOTDataset` instances at any depth of wrapping."""
    if isinstance(dataset, MOTDataset):
        return [dataset]
    # The runner's own wrapper, for `num_batch_per_epoch`, keeps its dataset under the private name.
    attributes = vars(dataset)
    members = attributes.get('datasets') or [
        attributes[k] for k in ('dataset', '_dataset') if k in attributes
    ]
    return [found for member in members for found in datasets_in(member)]


def number_identities(datasets: Sequence[MOTDataset]) -> Identities:
    """Number the identities of datasets that train together, so that each person has one number."""
    distinct: dict[tuple[str, str], VideoSequence] = {}
    firsts, total = {}, 0
    for sequence in (sequence for dataset in datasets for sequence in dataset.sequences):
        earlier = distinct.setdefault(_key(sequence), sequence)
        if earlier is sequence:
            firsts[_key(sequence)] = total
            total += len(sequence.track_ids)
        elif not np.array_equal(earlier.track_ids, sequence.track_ids):
            raise MmltError(
                f'Two training sets have different parts of {sequence.name}, so its people would get two '
                'identities each. Give them one split and one list of classes, or put it in one set only.'
            )
    counts = np.zeros(total, np.int64)
    for dataset in datasets:
        dataset.number_identities([firsts[_key(sequence)] for sequence in dataset.sequences])
        own = dataset.identity_counts()
        counts[: len(own)] += own
    sequences = list(distinct.values())
    videos = np.repeat(np.arange(len(sequences)), [len(sequence.track_ids) for sequence in sequences])
    return Identities(counts, fingerprint_of(sequences), videos)


def _key(sequence: VideoSequence) -> tuple[str, str]:
    return sequence.name, str(sequence.path.resolve())
