"""What users stored with the first release still opens whole. ``make.py`` says how it was written."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmlt.apis.evaluate import evaluate
from mmlt.apis.tune import tune
from mmlt.cli import main
from mmlt.core.formats import find_sequences
from tests.released.make import EPOCHS, STORED, unpacked_entry


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / 'stored'))
    monkeypatch.setenv('MMLT_CACHE', str(Path('cache').absolute()))


def run(line):
    assert main(line.split()) == 0


def cached_files():
    """Each file that took work to make, and when it was written."""
    files = (path for path in Path('cache').rglob('*') if path.suffix in ('.safetensors', '.jpg', '.txt'))
    return {path: path.stat().st_mtime_ns for path in files}


def load(path):
    return torch.load(path, weights_only=True)


def assert_holds(scores, stored):
    """``scores`` has every entry of ``stored``, and may have more."""
    for key, value in stored.items():
        if isinstance(value, dict):
            assert_holds(scores[key], value)
        else:
            assert scores[key] == pytest.approx(value, abs=1e-6), key


@pytest.mark.parametrize('model', ['model.pth', 'model.onnx'])
def test_a_model_gives_the_stored_tracks(model):
    run(f'track {model} data --out again --device cpu')
    rows, stored = (np.loadtxt(f'{folder}/plaza.txt', delimiter=',') for folder in ('again', 'results'))
    assert set(stored[:, 7]) == {1, 2}
    np.testing.assert_allclose(rows, stored, atol=0.01)


def test_a_checkpoint_resumes_with_its_config_and_its_cutouts():
    Path('run').mkdir()
    shutil.copy('model.pth', f'run/epoch_{EPOCHS}.pth')
    Path('run/last_checkpoint').write_text(str(Path(f'run/epoch_{EPOCHS}.pth').absolute()))
    assets = cached_files()
    run(f'train config.py --work-dir run --resume --cfg-options train_cfg.max_epochs={EPOCHS + 1}')
    assert cached_files() == assets

    before, after = load('model.pth'), load(f'run/epoch_{EPOCHS + 1}.pth')
    steps = before['meta']['iter'] // EPOCHS * (EPOCHS + 1)
    assert after['meta']['iter'] == steps
    assert {int(state['step']) for state in after['optimizer']['state'].values()} == {steps}
    assert torch.equal(after['state_dict']['reid_head.counts'], before['state_dict']['reid_head.counts'])
    # The schedule is at its end, so the weights have hardly moved, the classifier's included.
    for name, weight in before['state_dict'].items():
        if name.endswith(('weight', 'bias', 'log_variances')):
            torch.testing.assert_close(after['state_dict'][name], weight, atol=0.02, rtol=0, msg=name)


def test_tuning_finds_the_networks_outputs(openvino, monkeypatch):
    outputs = cached_files()
    tuning = tune('data', 'model.pth', trials=1, include_seen=True)
    assert cached_files() == outputs
    shutil.rmtree('cache')
    monkeypatch.setenv('MMLT_OPENVINO', '0')  # which computes as that release did
    assert tuning.searched.before > 50
    assert tuning.searched == pytest.approx(
        tune('data', 'model.pth', trials=1, include_seen=True).searched, abs=0.01
    )


@pytest.mark.parametrize('source', ['packed/zipped.zip', 'packed/filmed/filmed.mp4'])
def test_unpacked_frames_are_found(source):
    source = Path(source)
    # The entry's name depends on where the source lies, so it is moved to where that release would put it.
    entry = unpacked_entry(Path('cache').absolute(), source)
    shutil.copytree(Path('unpacked', source.name), entry / source.name)
    unpacked = cached_files()
    [sequence] = find_sequences(source if source.suffix == '.zip' else source.parent)
    assert [sequence.image_path(frame) for frame in sequence.frames] == sorted(entry.rglob('*.jpg'))
    assert (len(sequence.frames), sequence.classes) == (3, ('person', 'cart'))
    assert cached_files() == unpacked


def test_results_get_the_stored_scores():
    stored = json.loads(Path('scores.json').read_text())
    run('eval data results --head-threshold 115 --json again.json')
    assert_holds(json.loads(Path('again.json').read_text()), stored)


def test_results_keep_their_class_names():
    """The data now lists its classes the other way round, so only the stored names can match them."""
    labels = np.loadtxt('data/plaza/gt/gt.txt', delimiter=',')
    labels[:, 7] = 3 - labels[:, 7]
    np.savetxt('data/plaza/gt/gt.txt', labels, '%d,' * 8 + '%.2f')
    Path('data/plaza/gt/labels.txt').write_text('cart\nperson')
    assert_holds(
        evaluate('data', 'results')['classes'], json.loads(Path('scores.json').read_text())['classes']
    )
