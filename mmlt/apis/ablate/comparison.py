"""Tables and plots that compare configs over seeds."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import stats

Runs = Mapping[str, Sequence[Mapping[str, Any]]]

SUBSETS = {'combined': 'All', 'head': 'Head', 'tail': 'Tail'}
METRICS = ('HOTA', 'IDF1', 'MOTA', 'mAP')


class Estimate(NamedTuple):
    """A mean over seeds, its difference from the first config's, and half that difference's 95% interval."""

    mean: float
    difference: float
    margin: float


def estimate(values: np.ndarray, reference: np.ndarray) -> Estimate:
    """Student's interval on differences paired by seed. One seed has no interval."""
    gaps = values - reference
    margin = stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps) if len(gaps) > 1 else np.nan
    return Estimate(float(values.mean()), float(gaps.mean()), float(margin))


def write_comparison(runs: Runs, folder: Path) -> str:
    """Write ``ablation.{md,csv,png}`` and ``similarity.png``, and return the Markdown.

    Args:
        runs: Each config's reports by seed, with their ``embeddings``. The first config is the reference.
        folder: Where the files go.
    """
    reference = next(iter(runs.values()))
    table = {
        (name, subset, metric): estimate(_values(reports, subset, metric), _values(reference, subset, metric))
        for name, reports in runs.items()
        for subset in SUBSETS
        for metric in METRICS
    }
    names, seeds = list(runs), len(reference)
    markdown = _markdown(table, names, seeds)
    (folder / 'ablation.md').write_text(markdown, encoding='utf-8')
    with (folder / 'ablation.csv').open('w', newline='', encoding='utf-8') as file:
        writer = csv.writer(file)
        writer.writerow(['config', 'subset', 'metric', 'seeds', 'mean', 'difference', 'low', 'high'])
        for (name, subset, metric), (mean, gap, margin) in table.items():
            text = re.sub(r'^[=+\-@\t\r]', r"'\g<0>", name)  # or a spreadsheet would take it for a formula
            numbers = ('' if np.isnan(x) else f'{x:.3f}' for x in (mean, gap, gap - margin, gap + margin))
            writer.writerow([text, SUBSETS[subset].lower(), metric, seeds, *numbers])
    with rc_context({'text.parse_math': False}):
        _plot_differences(table, names).savefig(folder / 'ablation.png', dpi=110)
        matrices = {
            name: m for name, reports in runs.items() if (m := reports[0]['embeddings'].get('similarity'))
        }
        if matrices:
            _plot_similarity(matrices).savefig(folder / 'similarity.png', dpi=110)
    return markdown


def _values(reports: Sequence[Mapping[str, Any]], subset: str, metric: str) -> np.ndarray:
    if metric == 'mAP':
        return np.array([report['embeddings'].get(subset) for report in reports], float)
    return np.array(
        [report[subset][metric] if report[subset]['boxes'] else None for report in reports], float
    )


def _markdown(table: Mapping[tuple[str, str, str], Estimate], names: list[str], seeds: int) -> str:
    lines = []
    for subset, title in SUBSETS.items():
        lines += [f'| {title} | {" | ".join(METRICS)} |', '|---' * (len(METRICS) + 1) + '|']
        for name in names:
            cells = (_cell(table[name, subset, metric], name != names[0]) for metric in METRICS)
            text = re.sub(r'[\\`*|<>\[\]]', r'\\\g<0>', name)
            lines.append(f'| {text} | {" | ".join(cells)} |')
        lines.append('')
    note = (
        f'Means of {seeds} seeds. In brackets: the difference from the first row, and its 95% interval '
        '(Student, paired by seed). mAP is retrieval of held-out identities by their embeddings.\n'
    )
    return '\n'.join([*lines, note])


def _cell(value: Estimate, compared: bool) -> str:
    if np.isnan(value.mean):
        return '-'
    margin = '' if np.isnan(value.margin) else f' ± {value.margin:.1f}'
    return f'{value.mean:.1f}' + (f' ({value.difference:+.1f}{margin})' if compared else '')


def _plot_differences(table: Mapping[tuple[str, str, str], Estimate], names: list[str]) -> Figure:
    figure = Figure(figsize=(12, 1.5 + 0.45 * len(names)), layout='constrained')
    panels = figure.subplots(1, len(METRICS), sharey=True)
    for axes, metric in zip(panels, METRICS, strict=True):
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
