import numpy as np
import pytest

from mmlt import Detector, MmltError, Tracker, evaluate, track, tune
from mmlt.apis.demo.scene import write_scene
from mmlt.cli import main
from mmlt.core.formats import find_sequences
from mmlt.inference import gathering
from mmlt.inference.detectors import DetectorOptions

HELD_OUT = 2 / 3, 1


@pytest.fixture
def weak(scene, tmp_path):
    """The scene's true boxes, scored below the threshold of ``jde``."""
    truth = find_sequences(scene)[0].annotations
    rows = np.c_[truth.frames + 1, truth.boxes, np.full(len(truth), 0.25)]
    np.savez(tmp_path / 'weak.npz', **{'plaza.detections': rows})
    return tmp_path / 'weak.npz'


@pytest.fixture(scope='module')
def new_scene(tmp_path_factory):
    """The scene again, under a name that the trained model has not seen."""
    return write_scene(tmp_path_factory.mktemp('data') / 'square', frames=48, size=(160, 96))


def test_printed_settings_give_the_printed_score_on_the_held_out_frames(scene, weak, tmp_path, capsys):
    assert (
        main(['tune', str(scene), str(weak), '--trials', '12', '--association', 'jde', '--set', 'max_lost=1'])
        == 0
    )
    held_out, searched, _, _, options, _, _, config = capsys.readouterr().out.splitlines()
    for line, split in (held_out, '0.66667:1'), (searched, '0:0.66667'):
        words = str(scene), str(weak), '--out', str(tmp_path), '--split', split
        assert main(['associate', *words, *options.split()]) == 0
        score = evaluate(scene, tmp_path, split)['combined']['HOTA']
        assert score > 60
        assert f'from 0.00 to {score:.2f}' in line
    assert "association=dict(_delete_=True, type='jde', max_lost=1, score_threshold=0." in config


def test_given_settings_stay_fixed(scene, weak):
    result = tune(scene, weak, association={'type': 'jde', 'score_threshold': 0.5})
    assert (result.settings, result.held_out) == ({'type': 'jde', 'score_threshold': 0.5}, (0, 0))


def test_a_checkpoint_runs_once_and_its_saved_copy_tracks_as_tuned(new_scene, trained, tmp_path, monkeypatch):
    first = tune(new_scene, trained, trials=10, input_size=(192, 96), save=tmp_path / 'tuned.pth')
    assert Tracker(tmp_path / 'tuned.pth').association == first.settings
    track(tmp_path / 'tuned.pth', new_scene, tmp_path, split=HELD_OUT)
    assert first.held_out.after > 0
    score = evaluate(new_scene, tmp_path, HELD_OUT)['combined']['HOTA']
    assert score == pytest.approx(first.held_out.after, abs=0.05)
    monkeypatch.delattr(gathering, 'observe')
    assert tune(new_scene, trained, trials=10, input_size=(192, 96)) == first
    with pytest.raises(MmltError, match='--include-seen'):
        tune(new_scene, tmp_path / 'tuned.pth', split=(0, 0.5))


def test_outputs_of_another_precision_are_not_reused(scene, tmp_path, monkeypatch):
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path))
    (sequence,) = find_sequences(scene)

    class Rounding(Detector):
        version = 'one set of weights'

        def detect(self, images, min_score):
            return [[[10, 20, 50, 80, {'bfloat16': 0.75, 'float32': 0.7}[self.hardware], 0]]]

    detector, scores = Rounding('rounding', DetectorOptions()), []
    for precision in 'bfloat16', 'float32', 'bfloat16':
        detector.hardware = precision
        scores.append(gathering.gather_detections(detector, sequence, 0.1).detections.scores[0])
    assert scores == pytest.approx([0.75, 0.7, 0.75])
    assert len(list(tmp_path.rglob('*.safetensors'))) == 2


def test_frames_that_the_model_was_trained_on_are_left_out(scene, trained):
    seen = Tracker(trained).detector.seen.only('trained').spans[0]
    with pytest.raises(MmltError, match='not trained on'):
        tune(scene, trained, frames=range(seen.start, seen.stop))
    assert (
        tune(scene, trained, frames=range(seen.start, seen.stop), trials=1, include_seen=True).held_out.after
        > 0
    )


def test_a_function_is_tuned_like_any_model(scene):
    truth = find_sequences(scene)[0].annotations
    frames = iter(range(48))

    def detect(image):
        boxes = truth.at(next(frames)).boxes
        return np.c_[boxes, np.full(len(boxes), 0.25)]

    result = tune(scene, detect, association='jde', trials=5)
    assert result.held_out.before == 0
    assert result.held_out.after > 60


@pytest.mark.parametrize(
    ('name', 'message'), [('tuned.onnx', 'ends in .pth'), ('mine.pth', 'no record of writing it')]
)
def test_a_copy_that_cannot_be_saved_is_refused_before_the_search(
    new_scene, trained, tmp_path, monkeypatch, name, message
):
    (tmp_path / 'mine.pth').write_text('mine')
    monkeypatch.delattr(gathering, 'open_sequence')
    with pytest.raises(MmltError, match=message):
        tune(new_scene, trained, save=tmp_path / name)
