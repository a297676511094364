import csv

import numpy as np
import pytest
from scipy import stats

from mmlt.apis import ablate
from mmlt.apis.ablate.comparison import estimate
from mmlt.core.metrics.embeddings import Sightings, embedding_quality
from tests.runs import TINY, run


def test_the_interval_is_the_paired_t_tests():
    values, reference = np.random.default_rng(0).normal(50, 2, (2, 4))
    _, gap, margin = estimate(values, reference)
    assert (gap - margin, gap + margin) == pytest.approx(
        stats.ttest_rel(values, reference).confidence_interval()
    )


def test_retrieval_on_a_worked_example():
    # Person 1 is at 0 and 50 degrees; a trained person sits at 80. The ranks of the true match are 1 and 2.
    angles = np.radians([0, 50, 80])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    seen = Sightings(
        vectors, np.array([1, 1, 2]), np.array([0.0, 1, 1]), np.array([9, 9, 200]), np.array([1, 1, 0], bool)
    )
    scores = embedding_quality([seen, None])
    assert (scores['combined'], scores['head'], scores['tail']) == (75, None, 75)
    assert scores['similarity'] == [[round(np.cos(angles[1]), 3)]]


def test_an_interrupted_ablation_continues(scene, trained, tmp_path, monkeypatch, capsys):
    configs = [tmp_path / 'base.py', tmp_path / '=grouped.py']
    configs[0].write_text(f'_base_ = {str(TINY)!r}\nload_from = {str(trained)!r}\n')
    configs[1].write_text("_base_ = 'base.py'\nmodel = dict(reid_head=dict(type='GroupSoftmaxReIDHead'))\n")
    command = 'ablate', *configs, '--seeds', 2, '--work-dir', tmp_path / 'out', '--data-root', scene
    command += '--cfg-options', 'train_dataloader.dataset.split=(0,0.2)', 'optim_wrapper.optimizer.lr=1e-4'
    folders, train = [], ablate.train

    def interrupt_the_third(cfg, folder, **options):
        folders.append(folder)
        if len(folders) == 3:
            raise KeyboardInterrupt
        return train(cfg, folder, **options)

    monkeypatch.setattr(ablate, 'train', interrupt_the_third)
    assert run(*command) == 130
    assert run(*command) == 0
    assert (len(folders), len(set(folders))) == (5, 4)
    assert '| Tail | HOTA | IDF1 | MOTA | mAP |' in capsys.readouterr().out
    with (tmp_path / 'out' / 'ablation.csv').open() as file:
        rows = {(row['config'], row['subset'], row['metric']): row for row in csv.DictReader(file)}
    assert float(rows["'=grouped", 'all', 'HOTA']['mean']) > 40
    assert float(rows['base', 'all', 'mAP']['mean']) > 0
    assert {'ablation.png', 'similarity.png', 'ablation.md'} <= {
        path.name for path in (tmp_path / 'out').iterdir()
    }

    assert run(*command, 'train_cfg.max_epochs=2') == 1
    assert 'other settings' in capsys.readouterr().err
