import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from mmengine.config import Config

from benchmarks.untrained import write_untrained
from mmlt import Tracker, tune
from mmlt.apis.demo.scene import write_scene
from mmlt.apis.quantize import find_calibration_videos
from mmlt.cli import main
from mmlt.core.boxes import iou
from mmlt.core.errors import MmltError
from mmlt.core.formats import read_results
from tests.blobs import write_clip
from tests.conftest import REPO, once
from tests.manual.examples import run_command
from tests.manual.pages import blocks_of
from tests.untrained import SMALL, assert_same_tracks, frames_of, small_checkpoint

pytestmark = pytest.mark.usefixtures('quick_exports')


@pytest.fixture
def export(run_dir, scene):
    def exported(name):
        def make(folder):
            folder.mkdir(exist_ok=True)
            checkpoint = small_checkpoint(name, scene, folder)
            assert main(['export', str(checkpoint), str(checkpoint.with_suffix('.onnx'))]) == 0

        return once(run_dir, f'export-{name}', make) / f'{name}.onnx'

    return exported


def run(path, frames):
    tracker = Tracker(path, device='cpu')
    return [*map(tracker.update, frames), tracker.flush()]


@pytest.mark.parametrize('name', SMALL)
def test_one_file_of_standard_operators_gives_the_same_ids(export, scene, name):
    path = export(name)
    model = onnx.load(path)
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} == {''}
    assert sorted(file.suffix for file in path.parent.iterdir()) == ['.jsonl', '.onnx', '.pth']
    assert str(REPO).encode() not in path.read_bytes()
    assert_same_tracks(run(path, frames_of(scene, 20)), run(path.with_suffix('.pth'), frames_of(scene, 20)))


@pytest.mark.parametrize('size', [(96, 160), (704, 416)])
def test_a_model_without_an_input_size_takes_any(export, scene, size):
    image, results = cv2.resize(frames_of(scene, 1)[0], size).transpose(2, 0, 1)[None], []
    for suffix in '.onnx', '.pth':
        network = Tracker(export('ctracker').with_suffix(suffix), device='cpu').detector.network
        results.append(network.finish(network.run(image, None, return_images=False)[1]))
    np.testing.assert_allclose(results[0]['scores'], results[1]['scores'], rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(results[0]['next_boxes'][:, :5], results[1]['next_boxes'][:, :5], atol=0.01)


def test_tracking_with_an_export_needs_no_torch(export, scene, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from mmlt.cli import main; sys.exit(main())"
    options = ['track', export('fairmot'), scene, '--out', tmp_path, '--video', '--association', 'fusion']
    subprocess.run([sys.executable, '-c', script, *options], check=True)
    assert len(read_results(tmp_path / 'plaza.txt')) > 0


@pytest.mark.parametrize(
    ('metadata', 'message'),
    [({}, 'holds no tracker settings'), ({'mmlt': json.dumps({'version': 3})}, 'is in export format 3')],
)
def test_other_onnx_files_are_refused(export, tmp_path, metadata, message):
    model = onnx.load(export('fairmot'))
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / 'other.onnx')
    with pytest.raises(MmltError, match=message):
        Tracker(tmp_path / 'other.onnx')


def test_a_truncated_export_is_refused(export, tmp_path):
    (tmp_path / 'cut.onnx').write_bytes(export('fairmot').read_bytes()[:5000])
    with pytest.raises(MmltError, match=r'cut\.onnx cannot be loaded'):
        Tracker(tmp_path / 'cut.onnx')


def test_an_export_cannot_replace_its_checkpoint(tmp_path, capsys):
    assert main(['export', str(tmp_path / 'a.pth'), str(tmp_path / 'a.pth')]) == 1
    assert 'ends in .onnx' in capsys.readouterr().err


def test_an_export_takes_an_input_size_and_classes_and_stores_tuned_settings(tmp_path):
    data = write_scene(tmp_path / 'yard', frames=9, size=(160, 96), classes=('person', 'cart'))
    config = Config.fromfile(REPO / 'tests' / 'tiny.py').model
    config.classes, config.suppression = ('person', 'cart'), None  # Random boxes all overlap.
    image = cv2.imread(str(data / 'img1' / '000001.jpg'))
    checkpoint, path = write_untrained(tmp_path / 'two.pth', config, image, boxes=20), tmp_path / 'cart.onnx'
    assert (
        main(['export', str(checkpoint), str(path), '--classes', 'cart', '--input-size', '192', '128']) == 0
    )
    exported = Tracker(path, 'jde')
    reference = Tracker(checkpoint, 'jde', classes=['cart'], input_size=(192, 128))
    assert exported.classes == ('cart',)
    assert_same_tracks([exported.update(image)], [reference.update(image)], pixels=0.5)
    pixels = cv2.resize(image, (192, 128)).transpose(2, 0, 1)[None]
    found, expected = (
        tracker.detector.network.run(pixels, None, False)[0]()['embeddings'][0, :5]
        for tracker in (exported, reference)
    )
    assert found.shape[1] > 256 and (found * expected).sum(1).min() > 0.999  # with the appearance head's
    with pytest.raises(MmltError, match='takes only 192x128'):
        Tracker(path, input_size=(160, 96))
    tuned = tune(data, path, association={'min_area': 3}, trials=1, save=tmp_path / 'tuned.onnx')
    assert Tracker(tmp_path / 'tuned.onnx').association == tuned.settings


def test_onnxruntime_starts_without_telemetry(export):
    script = (
        'import os, sys, mmlt\n'
        'def check(event, details):\n'
        "    if event == 'import' and details[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        'sys.addaudithook(check)\n'
        'mmlt.Tracker(sys.argv[1])'
    )
    env = {name: value for name, value in os.environ.items() if name != 'ORT_DISABLE_TELEMETRY'}
    done = subprocess.run([sys.executable, '-c', script, export('fairmot')], env=env, capture_output=True)
    assert done.stdout.split()[:1] == [b'1']


def test_a_gpu_that_onnxruntime_cannot_start_is_an_error(export, monkeypatch):
    monkeypatch.setattr(
        onnxruntime, 'get_available_providers', lambda: ['CUDAExecutionProvider', 'CPUExecutionProvider']
    )
    monkeypatch.setattr(onnxruntime, 'preload_dlls', lambda: None)
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, 'InferenceSession', lambda path, *_, **__: session(path))
    with pytest.raises(MmltError, match='could not start CUDA'):
        Tracker(export('fairmot'), device='cuda')
    assert Tracker(export('fairmot')).detector.hardware.startswith('the CPU')  # This machine shows no GPU.


def test_each_rank_asks_onnxruntime_for_its_own_gpu(export, monkeypatch):
    path, session, asked = export('fairmot'), onnxruntime.InferenceSession, []

    def open_session(path, options, providers):
        asked.extend(providers)
        return session(path)

    monkeypatch.setattr(onnxruntime, 'get_available_providers', lambda: ['CUDAExecutionProvider'])
    monkeypatch.setattr(onnxruntime, 'preload_dlls', lambda: None)
    monkeypatch.setattr(onnxruntime, 'InferenceSession', open_session)
    monkeypatch.setattr('torch.cuda.device_count', lambda: 2)
    monkeypatch.setenv('LOCAL_RANK', '3')
    Tracker(path)
    assert asked == [('CUDAExecutionProvider', {'device_id': '1'})]


def test_the_manuals_int8_export_tracks_nearly_as_its_checkpoint_does(trained, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained, 'best.pth')
    write_clip(tmp_path / 'street.mp4', frames_of(scene, 16))
    (example,) = (block for block in blocks_of(REPO / 'docs' / 'deployment.md') if '--int8' in block.code)
    for command in example.commands():
        run_command(command)
    path = tmp_path / 'fast.onnx'
    graph = onnx.load(path).graph
    assert {node.domain for node in graph.node} == {''}
    weights = [onnx.numpy_helper.to_array(w) for w in graph.initializer if w.data_type == w.INT8]
    assert 2 * 255 * max(int(abs(w).max()) for w in weights) in range(2**14, 2**15)  # a sum without VNNI
    assert sorted(file.suffix for file in tmp_path.glob('*.*')) == ['.jsonl', '.mp4', '.onnx', '.pth']
    expected = run(trained, frames_of(scene, 6))
    monkeypatch.delenv('MMLT_OPENVINO')
    assert Tracker(path).detector.hardware.endswith('int8')
    for got, wanted in zip(run(path, frames_of(scene, 6))[:-1], expected, strict=False):
        assert iou(wanted.boxes, got.boxes).max(1).min() > 0.8


def test_calibration_does_not_ask_for_a_frame_rate(scene, tmp_path, caplog):
    caplog.set_level('INFO')
    [video] = find_calibration_videos([shutil.copytree(scene / 'plaza' / 'img1', tmp_path / 'frames')])
    assert len(video.frames) == len(list(scene.glob('plaza/img1/*')))
    assert '--fps' not in caplog.text


@pytest.mark.parametrize(('source', 'message'), [('0', 'stored frames'), ('missing.mp4', 'missing.mp4')])
def test_int8_needs_stored_frames(trained, tmp_path, capsys, source, message):
    assert main(['export', str(trained), str(tmp_path / 'a.onnx'), '--int8', source]) == 1
    assert message in capsys.readouterr().err
