"""How long-tailed a data set is, and what SVA and Group Softmax would make of it."""

from collections import abc
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from mmlt.core.files import atomic_path
from mmlt.core.sequence import VideoSequence
from mmlt.longtail.groups import group_identities
from mmlt.longtail.settings import PAPER_CAMERAS, camera_of, value_for
from mmlt.longtail.sva.plan import Planner
from mmlt.longtail.tails import (
    TailThreshold,
    ground_truth,
    is_tail,
    suggest_threshold,
    threshold_for,
    track_lengths,
)

FORMAT_VERSION = 1

Statistics = dict[str, Any]

_COLUMNS = {
    'camera': 'camera',
    'boxes': 'boxes',
    'identities': 'ids',
    'tail_threshold': 'T_j',
    'tail_identities': 'tail ids',
    'sva_boxes': 'SVA boxes',
    'sva_boxes_unfiltered': 'unfiltered',
    'suggested_tail_threshold': 'suggested T_j',
}


def statistics(
    sequences: abc.Sequence[VideoSequence], tail_threshold: TailThreshold = 120, num_groups: int = 3
) -> Statistics:
    """Count the tracks of annotated sequences. It needs no images.

    Returns:
        Plain data. ``sequences`` has each one's counts, ``group_sizes`` the identities in each group of
        Eq. 5, from rare to common, and ``group_sizes_after_sva`` the same with SVA's boxes.
    """
    entries, before, after = {}, [], []
    for sequence in sequences:
        rows, lengths = ground_truth(sequence), track_lengths(sequence)
        threshold = threshold_for(sequence, tail_threshold)
        known = sequence.has_images or value_for(sequence.name, PAPER_CAMERAS)
        camera = camera_of(sequence) if known else 'unknown'
        added = unfiltered = rows.ids[:0]
        if camera != 'moving':
            added, unfiltered = (Planner(threshold, filtered=f).plan(sequence).ids for f in (True, False))
        trained = rows.ids[(rows.labels >= 0) & (rows.ids >= 0)]
        before.append(np.unique(trained, return_counts=True)[1])
        after.append(np.unique(np.append(trained, added), return_counts=True)[1])
        entries[sequence.name] = {
            'camera': camera,
            'boxes': int(lengths.sum()),
            'identities': len(lengths),
            'tail_threshold': threshold,
            'tail_identities': int(is_tail(lengths, threshold).sum()),
            'sva_identities': len(np.unique(added)),
            'sva_boxes': len(added),
            'sva_boxes_unfiltered': len(unfiltered),
            'suggested_tail_threshold': suggest_threshold(lengths),
            'track_lengths': sorted(lengths.tolist(), reverse=True),
        }

    def group_sizes(counts: list[np.ndarray]) -> list[int]:
        return np.bincount(
            group_identities(np.concatenate(counts), num_groups), minlength=num_groups
        ).tolist()

    return {
        'format_version': FORMAT_VERSION,
        'sequences': entries,
        'group_sizes': group_sizes(before),
        'group_sizes_after_sva': group_sizes(after),
    }


def format_statistics(stats: Statistics) -> str:
    """A table with a row for each sequence, and the group sizes."""
    entries = stats['sequences']
    rows = [[name, *(entry[key] for key in _COLUMNS)] for name, entry in entries.items()]
    before, after = (' / '.join(map(str, stats[key])) for key in ('group_sizes', 'group_sizes_after_sva'))
    lines = [
        tabulate(rows, ['sequence', *_COLUMNS.values()], disable_numparse=[0]),
        '',
        f'Identities in each group, from rare to common: {before} ({after} after SVA)',
        "tail_threshold='auto' gives each sequence its suggested T_j.",
    ]
    if any(entry['camera'] == 'unknown' for entry in entries.values()):
        lines.append('A camera cannot be measured without images. SVA is counted as if it were stationary.')
    return '\n'.join(lines)


def plot_statistics(stats: Statistics, path: Path) -> None:
    """Draw every track's length, longest first, as in the paper's Figure 1. The suffix sets the format."""
    from matplotlib.figure import Figure

    entries = stats['sequences'].values()
    lengths = np.concatenate([entry['track_lengths'] for entry in entries])
    tail = np.concatenate([np.arange(e['identities'])[::-1] < e['tail_identities'] for e in entries])
    order = np.lexsort((tail, -lengths))
    figure = Figure((8, 4), dpi=150, layout='constrained')
    axes = figure.subplots()
    for name, members in (('head', ~tail), ('tail', tail)):
        axes.stairs((lengths * members)[order], fill=True, label=f'{name}: {members.sum()} identities')
    axes.set(xlabel='identities, by track length', ylabel='boxes', xmargin=0)
    axes.spines[['top', 'right']].set_visible(False)
    axes.legend(frameon=False, loc='upper right')
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:] or 'png')
