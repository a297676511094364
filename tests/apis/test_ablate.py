import csv
import shutil
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

from mmlt.apis.ablate import runs
from mmlt.apis.ablate.intervals import Samples, estimate, mean_over_identities
from mmlt.apis.config import load_config
from mmlt.core.errors import MmltError
from tests.runs import TINY, run, weights

BRIEF = 'train_dataloader.dataset.split=(0,0.2)', 'optim_wrapper.optimizer.lr=1e-4'


def test_with_identities_that_all_agree_the_interval_is_the_paired_t_tests():
    values, reference = np.random.default_rng(0).normal(50, 2, (2, 4))
    _, gap, margin = estimate(*(Samples(v, np.tile(v[:, None], 9)) for v in (values, reference)))
    expected = stats.ttest_rel(values, reference).confidence_interval()
    assert (gap - margin, gap + margin) == pytest.approx(expected)


@pytest.mark.parametrize('seed_luck, identity_luck', [(0.1, 10), (2, 1), (1, 6)])
def test_the_interval_covers_the_truth_whichever_luck_is_greater(seed_luck, identity_luck):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        gains = 3 + rng.normal(0, identity_luck, 30) + rng.normal(0, seed_luck, (3, 1))
        own = mean_over_identities([{('a', i): gain for i, gain in enumerate(row)} for row in gains])
        _, gap, margin = estimate(own, Samples(0 * own.values, 0 * own.resampled))
        covered.append(abs(gap - 3) < margin)
    assert 0.88 < np.mean(covered) < 0.995


@pytest.fixture
def ablate(scene, trained, tmp_path):
    """Runs the command on the scene under a name that the model has not seen, with a config for each text."""
    data = shutil.copytree(scene / 'plaza', tmp_path / 'data' / 'yard').parent
    (tmp_path / 'base.py').write_text(f'_base_ = {str(TINY)!r}\nload_from = {str(trained)!r}\n')

    def ablate(*options, **texts):
        for name, text in texts.items():
            (tmp_path / f'{name}.py').write_text(f"_base_ = 'base.py'\n{text}\n")
        configs = [tmp_path / f'{name}.py' for name in ('base', *texts)]
        places = '--work-dir', tmp_path / 'out', '--data-root', data
        return run('ablate', *configs, *places, '--seeds', 1, '--cfg-options', *BRIEF, *options)

    return ablate


@pytest.fixture
def trainings(monkeypatch):
    folders, train = [], runs.train

    def record(cfg, folder, **options):
        folders.append(None if any(folder.glob('*.pth')) else folder)
        return train(cfg, folder, **options)

    monkeypatch.setattr(runs, 'train', record)
    return folders


def means(tmp_path):
    with (tmp_path / 'out' / 'ablation.csv').open() as file:
        return {
            (r['config'], r['metric']): float(r['mean'] or 'nan')
            for r in csv.DictReader(file)
            if r['subset'] == 'all'
        }


def test_an_interrupted_ablation_continues(ablate, trainings, tmp_path, monkeypatch, capsys):
    grouped = {'=grouped': "model = dict(reid_head=dict(type='GroupSoftmaxReIDHead'))"}
    train = runs.train

    def interrupt_the_third(*arguments, **options):
        if len(trainings) == 2:
            raise KeyboardInterrupt
        return train(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(runs, 'train', interrupt_the_third)
        assert ablate('--seeds', 2, **grouped) == 130
    assert ablate('--seeds', 2, **grouped) == 0
    assert len(trainings) == len(set(trainings)) == 4
    assert '| Tail | HOTA | IDF1 | MOTA | mAP |' in capsys.readouterr().out
    assert means(tmp_path)["'=grouped", 'HOTA'] > 40
    assert {'ablation.png', 'similarity.png', 'ablation.md'} <= {p.name for p in (tmp_path / 'out').iterdir()}

    assert ablate('train_cfg.max_epochs=2') == 1
    assert 'other settings' in capsys.readouterr().err
    (tmp_path / 'out' / 'base' / 'seed_0' / 'ablation-run.json').write_text('{"format_version": 99}')
    assert ablate() == 1 and 'a later mmlt' in capsys.readouterr().err
    (tmp_path / 'out' / 'ablation.md').write_text('my notes')
    assert ablate() == 1 and 'ablation.md' in capsys.readouterr().err
    assert (tmp_path / 'out' / 'ablation.md').read_text() == 'my notes'


def test_changed_annotations_are_tested_or_trained_on_again(ablate, trainings, quick_plots, tmp_path):
    labels = tmp_path / 'data' / 'yard' / 'gt' / 'gt.txt'
    rows, rng = np.loadtxt(labels, delimiter=','), np.random.default_rng(0)
    assert ablate('optim_wrapper.optimizer.type=Missing') == 1  # A run that never began holds no folder.
    trainings.clear()
    assert ablate() == 0
    right, first = means(tmp_path), weights(tmp_path / 'out/base/seed_0/epoch_1.pth')

    # Wrong identities in frames that are not trained on lower the identity scores, and not detection.
    for frame in range(13, 49):
        rows[rows[:, 0] == frame, 1] = rng.permutation(rows[rows[:, 0] == frame, 1])
    np.savetxt(labels, rows, '%g', ',')
    assert ablate() == 0 and trainings[1:] == [None]
    wrong = means(tmp_path)
    assert wrong['base', 'DetA'] == pytest.approx(right['base', 'DetA'], abs=3)
    for metric in 'AssA', 'IDF1', 'mAP':
        assert wrong['base', metric] < 0.7 * right['base', metric], metric

    # Shifted boxes lower detection. Those of the first frame are trained on.
    rows[(rows[:, 0] == 1) | (rows[:, 0] >= 13), 2] += 30
    np.savetxt(labels, rows, '%g', ',')
    assert ablate() == 0
    assert means(tmp_path)['base', 'DetA'] < 0.5 * right['base', 'DetA']
    assert trainings[2] and weights(tmp_path / 'out/base/seed_0.old1/epoch_1.pth').keys() == first.keys()


def test_configs_that_leave_different_frames_to_score_are_refused(scene, tmp_path):
    configs = []
    for name, stop in {'short': 0.25, 'long': 0.5}.items():
        (tmp_path / f'{name}.py').write_text(f'_base_ = {str(TINY)!r}')
        options = [f'train_dataloader.dataset.split=(0,{stop})']
        configs.append(load_config(tmp_path / f'{name}.py', scene, options))
    with pytest.raises(MmltError, match='cannot be compared'):
        runs.ablate(configs, 1, tmp_path / 'out')


def test_paired_variants_share_one_detector(ablate, trainings, quick_plots, tmp_path, capsys):
    variants = dict(twin='', looks="model = dict(appearance_head=dict(type='AppearanceHead'))")
    assert ablate('--paired', **variants) == 0
    scores = means(tmp_path)
    assert len(trainings) == 1 and scores['looks', 'HOTA'] > 40
    assert scores['looks', 'mAP'] > 90
    assert scores['twin', 'DetA'] == pytest.approx(scores['base', 'DetA'], abs=2)

    # Another association is tested without training. If interrupted, its results do not pass for the first's.
    with patch.object(runs, 'measure_embeddings', side_effect=KeyboardInterrupt):
        assert ablate('model.association.min_area=1e6', '--paired', **variants) == 130
    assert (tmp_path / 'out/paired/seed_0/results/base/yard.txt').read_text() == ''
    assert ablate('--paired', **variants) == 0
    assert trainings[1:] == [None, None] and means(tmp_path)['base', 'HOTA'] == scores['base', 'HOTA']

    assert ablate('--paired', wider='model = dict(head=dict(hidden_channels=8))') == 1
    assert 'wider differs from base in model.head' in capsys.readouterr().err
