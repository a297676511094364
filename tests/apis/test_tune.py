import numpy as np
import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.apis.track import track
from mmlt.apis.tune import tune
from mmlt.cli import main
from mmlt.core.formats import find_sequences
from mmlt.inference.pipeline import Detector


@pytest.fixture
def weak(scene, tmp_path):
    """The scene's true boxes, scored below the default threshold."""
    truth = find_sequences(scene)[0].annotations
    rows = np.c_[truth.frames + 1, truth.boxes, np.full(len(truth), 0.25)]
    np.savez(tmp_path / 'weak.npz', **{'plaza.detections': rows})
    return tmp_path / 'weak.npz'


def test_printed_settings_give_the_printed_score(scene, weak, tmp_path, capsys):
    assert main(['tune', str(scene), str(weak), '--trials', '12', '--set', 'max_lost=1']) == 0
    summary, _, _, options, _, _, config = capsys.readouterr().out.splitlines()
    assert main(['associate', str(scene), str(weak), '--out', str(tmp_path), *options.split()]) == 0
    score = evaluate(scene, tmp_path)['combined']['HOTA']
    assert score > 70
    assert f'from 0.00 to {score:.2f}' in summary
    assert "association=dict(_delete_=True, type='fusion', max_lost=1, score_threshold=0." in config


def test_given_settings_stay_fixed(scene, weak):
    result = tune(scene, weak, association={'type': 'jde', 'score_threshold': 0.5})
    assert (result.settings, result.after) == ({'type': 'jde', 'score_threshold': 0.5}, 0)


def test_a_checkpoint_runs_once_and_tracks_as_tuned(scene, trained, tmp_path, monkeypatch):
    first = tune(scene, trained, split='second-half', trials=10)
    track(trained, scene, tmp_path, split='second-half', association=first.settings)
    assert first.after > 0
    assert evaluate(scene, tmp_path, 'second-half')['combined']['HOTA'] == pytest.approx(
        first.after, abs=0.05
    )
    monkeypatch.delattr(Detector, 'over')
    assert tune(scene, trained, split='second-half', trials=10) == first
