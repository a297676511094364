"""Tables and plots that compare configs over seeds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from mmlt.apis.ablate.intervals import Estimate, Samples, estimate, mean_over_identities
from mmlt.core.metrics import Counts, Report, report
from mmlt.core.metrics.resampling import ROUNDS, resample
from mmlt.core.outputs import output, write_text
from mmlt.core.tables import format_table

REPORT_FILES = 'ablation.md', 'ablation.csv', 'ablation.png', 'similarity.png'
SUBSETS = {'combined': 'All', 'head': 'Head', 'tail': 'Tail'}
METRICS = 'HOTA', 'IDF1', 'MOTA', 'mAP', 'grey mAP', 'DetA', 'AssA', 'IDSW'

_RETRIEVAL = 'mAP', 'grey mAP'
_PLOTTED = 'HOTA', 'DetA', 'AssA', 'mAP'

Table = Mapping[tuple[str, str, str], Estimate]
"""By config, subset and metric."""


@dataclass(frozen=True)
class Run:
    """One config with one seed.

    Attributes:
        counts: Of each sequence, by identity.
        head_threshold: A track with more boxes than this is a head track.
        embeddings: As `measure_embeddings` gives them; empty for a model that has none.
    """

    counts: Mapping[str, Counts]
    head_threshold: int
    embeddings: Mapping[str, Any]

    @cached_property
    def scores(self) -> Report:
        """The tracking scores."""
        return report(self.counts)

    def precisions(self, metric: str, subset: str) -> dict[tuple[str, int], float]:
        """The average precision, in percent, of each held-out identity in a subset."""
        return {
            (sequence, identity): 100 * precision
            for sequence, identity, length, precision in self.embeddings.get(metric, ())
            if subset == 'combined' or (length > self.head_threshold) == (subset == 'head')
        }


def write_comparison(runs: Mapping[str, Sequence[Run]], folder: Path) -> str:
    """Write the `REPORT_FILES`, and return the Markdown.

    Args:
        runs: Each config's, by seed. The first config is the reference.
        folder: Where the files go.
    """
    names, seeds, table = list(runs), len(next(iter(runs.values()))), _estimates(runs)
    markdown = _markdown(table, names, seeds)
    write_text(folder / 'ablation.md', markdown, folder)
    write_text(folder / 'ablation.csv', _csv(table, seeds), folder)
    matrices = {name: matrix for name in names if (matrix := runs[name][0].embeddings.get('similarity'))}
    with rc_context({'text.parse_math': False}):
        figures = {'ablation.png': _plot_differences(table, names)}
        if matrices:
            figures['similarity.png'] = _plot_similarity(matrices)
        for name, figure in figures.items():
            with output(folder / name, folder) as scratch:
                figure.savefig(scratch, dpi=110)
    return markdown


def _estimates(runs: Mapping[str, Sequence[Run]]) -> Table:
    every_run = [run for own in runs.values() for run in own]
    table = {}
    for subset in SUBSETS:
        for metric, samples in _samples(every_run, subset).items():
            by_config = list(map(Samples, *(np.split(part, len(runs)) for part in samples)))
            for name, own in zip(runs, by_config, strict=True):
                table[name, subset, metric] = estimate(own, by_config[0])
    return {
        (name, subset, metric): table[name, subset, metric]
        for name in runs
        for subset in SUBSETS
        for metric in METRICS
    }


def _samples(runs: list[Run], subset: str) -> dict[str, Samples]:
    """Each metric, with a row for each run."""
    samples = {
        metric: mean_over_identities([run.precisions(metric, subset) for run in runs])
        for metric in _RETRIEVAL
    }
    has_boxes = runs[0].scores[subset]['boxes'] > 0
    resampled = resample([run.counts for run in runs], group=subset) if has_boxes else {}
    for metric in set(METRICS) - set(_RETRIEVAL):
        values = np.array([run.scores[subset][metric] if has_boxes else np.nan for run in runs], float)
        samples[metric] = Samples(values, resampled.get(metric, np.full((len(runs), ROUNDS), np.nan)))
    return samples


def _markdown(table: Table, names: list[str], seeds: int) -> str:
    tables = []
    for subset, title in SUBSETS.items():
        rows = [
            [name, *(_cell(table[name, subset, metric], name != names[0]) for metric in METRICS)]
            for name in names
        ]
        padded = format_table([title, *METRICS], [rows], 'markdown')
        tables.append(re.sub(' +', ' ', padded))  # aligned columns would be wider than a terminal
    method = (
        f'Means of {seeds} seeds. In brackets: the difference from the first row, and its 95% interval over '
        'seeds and identities.'
        if seeds > 1
        else 'One seed, so there are no intervals. In brackets: the difference from the first row.'
    )
    note = (
        f'{method} DetA measures detection. AssA, IDSW and mAP measure identity: mAP is '
        'retrieval of held-out identities by their embeddings, and grey mAP the same on grey frames.\n'
    )
    return '\n\n'.join([*tables, note])


def _csv(table: Table, seeds: int) -> str:
    rows = []
    for (name, subset, metric), (mean, gap, margin) in table.items():
        numbers = ('' if np.isnan(x) else f'{x:.3f}' for x in (mean, gap, gap - margin, gap + margin))
        rows.append([name, SUBSETS[subset].lower(), metric, str(seeds), *numbers])
    header = 'config', 'subset', 'metric', 'seeds', 'mean', 'difference', 'low', 'high'
    return format_table(header, [rows], 'csv') + '\n'


def _cell(value: Estimate, compared: bool) -> str:
    if np.isnan(value.mean):
        return '-'
    margin = '' if np.isnan(value.margin) else f' ± {value.margin:.1f}'
    return f'{value.mean:.1f}' + (f' ({value.difference:+.1f}{margin})' if compared else '')


def _plot_differences(table: Table, names: list[str]) -> Figure:
    figure = Figure(figsize=(12, 1.5 + 0.45 * len(names)), layout='constrained')
    panels = figure.subplots(1, len(_PLOTTED), sharey=True)
    for axes, metric in zip(panels, _PLOTTED, strict=True):
        axes.axvline(0, color='grey', linewidth=1)
        for shift, (subset, title) in enumerate(SUBSETS.items(), -1):
            _, gaps, margins = np.transpose([table[name, subset, metric] for name in names])
            axes.errorbar(
                gaps, np.arange(len(names)) + 0.22 * shift, xerr=margins, fmt='o', ms=4, label=title
            )
        axes.set_title(metric)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc='outside right upper')
    figure.supxlabel(f'Difference from {names[0]}, with 95% intervals', fontsize='medium')
    return figure


def _plot_similarity(matrices: Mapping[str, list[list[float]]]) -> Figure:
    columns = min(len(matrices), 4)
    rows = -(-len(matrices) // columns)
    figure = Figure(figsize=(3 * columns + 1, 3 * rows + 0.4), layout='constrained')
    for place, (name, matrix) in enumerate(matrices.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        image = axes.imshow(matrix, vmin=0, vmax=1)
        axes.set_title(name, fontsize='small')
    figure.colorbar(image, ax=figure.axes, label='mean cosine similarity', shrink=0.8)
    figure.supxlabel('Identities, longest track first (seed 0)', fontsize='medium')
    return figure
