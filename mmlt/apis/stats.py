"""How long-tailed a data set is, and what SVA and Group Softmax would make of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.outputs import Origin, output
from mmlt.core.sequence import VideoSequence
from mmlt.core.tables import format_table
from mmlt.longtail.groups import group_identities
from mmlt.longtail.settings import PAPER_CAMERAS, camera_of, value_for
from mmlt.longtail.sva.plan import SVASettings, plan_pastes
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
    sequences: Sequence[VideoSequence], tail_threshold: TailThreshold = None, num_groups: int = 3
) -> Statistics:
    """Count the tracks of annotated sequences. It needs no images.

    Returns:
        Plain data. ``sequences`` has each one's counts, ``classes`` each class's boxes and identities,
        ``group_sizes`` the identities in each group of Eq. 5, from rare to common, and
        ``group_sizes_after_sva`` the same with SVA's boxes.
    """
    entries, before, after = {}, [], []
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for sequence in sequences:
        entries[sequence.name], added = _of_sequence(sequence, tail_threshold)
        for name, counts in entries[sequence.name]['classes'].items():
            classes[name].update(counts)
        rows = ground_truth(sequence)
        trained = rows.ids[(rows.labels >= 0) & (rows.ids >= 0)]
        before.append(np.unique(trained, return_counts=True)[1])
        after.append(np.unique(np.append(trained, added), return_counts=True)[1])

    def group_sizes(counts: list[np.ndarray]) -> list[int]:
        groups = group_identities(np.concatenate(counts), num_groups)
        return np.bincount(groups, minlength=num_groups).tolist()

    return {
        'format_version': FORMAT_VERSION,
        'sequences': entries,
        'classes': {name: dict(counts) for name, counts in classes.items()},
        'group_sizes': group_sizes(before),
        'group_sizes_after_sva': group_sizes(after),
    }


def _of_sequence(sequence: VideoSequence, tail_threshold: TailThreshold) -> tuple[Statistics, np.ndarray]:
    """A sequence's counts, and the id of each box that SVA would add."""
    lengths = track_lengths(sequence)
    threshold = threshold_for(sequence, tail_threshold)
    camera = _camera(sequence)
    added = unfiltered = np.empty(0, np.int64)
    if camera in ('stationary', 'unknown'):
        added = plan_pastes(sequence, SVASettings(threshold, filtered=True)).ids
        unfiltered = plan_pastes(sequence, SVASettings(threshold, filtered=False)).ids
    counts = {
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
        'classes': _of_classes(sequence),
    }
    return counts, added


def _camera(sequence: VideoSequence) -> str:
    if sequence.stills:
        return 'stills'
    is_known = sequence.has_images or value_for(sequence.name, PAPER_CAMERAS)
    return camera_of(sequence) if is_known else 'unknown'


def _of_classes(sequence: VideoSequence) -> dict[str, dict[str, int]]:
    """The boxes and identities of each class that is trained on. Boxes with no track count too."""
    rows, count = ground_truth(sequence), len(sequence.classes)
    is_tracked = (rows.labels >= 0) & (rows.ids >= 0)
    tracks = sequence.track_ids.searchsorted(rows.ids[is_tracked])
    track_labels = np.unique(tracks * count + rows.labels[is_tracked]) % max(count, 1)
    boxes = np.bincount(rows.labels[rows.labels >= 0], minlength=count).tolist()
    identities = np.bincount(track_labels, minlength=count).tolist()
    return {
        name: {'boxes': boxes[label], 'identities': identities[label]}
        for label, name in enumerate(sequence.classes)
    }


def format_statistics(stats: Statistics) -> str:
    """A table with a row for each sequence, one with a row for each class, and the group sizes."""
    entries = stats['sequences']
    rows = [[name, *(str(entry[key]) for key in _COLUMNS)] for name, entry in entries.items()]
    classes = [[name, str(c['boxes']), str(c['identities'])] for name, c in stats['classes'].items()]
    before, after = (' / '.join(map(str, stats[key])) for key in ('group_sizes', 'group_sizes_after_sva'))
    lines = [
        format_table(['sequence', *_COLUMNS.values()], [rows], names=2),
        '',
        format_table(['class', 'boxes', 'identities'], [classes]),
        '',
        f'Identities in each group, from rare to common: {before} ({after} after SVA)',
        "tail_threshold='auto' gives each sequence its suggested T_j.",
    ]
    if any(entry['camera'] == 'unknown' for entry in entries.values()):
        lines.append('A camera cannot be measured without images. SVA is counted as if it were stationary.')
    return '\n'.join(lines)


def plot_format(path: Path) -> str:
    """The format that a plot's suffix asks for, or an error, which is better had before slow work."""
    from matplotlib.backend_bases import FigureCanvasBase

    kind = path.suffix[1:].lower() or 'png'
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise MmltError(f'{path}: a plot cannot be saved as {kind}. Use .png, .svg or .pdf.')
    return kind


def plot_statistics(stats: Statistics, path: Path, source: Origin = 'statistics') -> None:
    """Draw every track's length, longest first, as in the paper's Figure 1.

    Args:
        stats: From `statistics`.
        path: The picture. Its suffix sets the format.
        source: The data, for `mmlt.core.outputs`.
    """
    from matplotlib.figure import Figure

    entries = stats['sequences'].values()
    lengths = np.concatenate([entry['track_lengths'] for entry in entries])
    # A sequence's lengths descend, so its tail is the last of them.
    tail = np.concatenate([np.arange(e['identities'])[::-1] < e['tail_identities'] for e in entries])
    order = np.lexsort((tail, -lengths))
    figure = Figure((8, 4), dpi=150, layout='constrained')
    axes = figure.subplots()
    for name, members in (('head', ~tail), ('tail', tail)):
        axes.stairs((lengths * members)[order], fill=True, label=f'{name}: {members.sum()} identities')
    axes.set(xlabel='identities, by track length', ylabel='boxes', xmargin=0)
    axes.spines[['top', 'right']].set_visible(False)
    axes.legend(frameon=False, loc='upper right')
    with output(path, source) as scratch:
        figure.savefig(scratch, format=plot_format(path))
