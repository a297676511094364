import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest

from mmlt import Tracker
from mmlt.cli import main
from mmlt.core.errors import MmltError
from mmlt.core.formats import read_results
from tests.conftest import REPO, once
from tests.untrained import SMALL, assert_same_tracks, frames_of, small_checkpoint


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
    assert sorted(file.suffix for file in path.parent.iterdir()) == ['.onnx', '.pth']
    assert str(REPO).encode() not in path.read_bytes()
    assert_same_tracks(run(path, frames_of(scene, 20)), run(path.with_suffix('.pth'), frames_of(scene, 20)))


@pytest.mark.parametrize('size', [(96, 160), (704, 416)])
def test_a_model_without_an_input_size_takes_any(export, scene, size):
    image, results = cv2.resize(frames_of(scene, 1)[0], size).transpose(2, 0, 1)[None], []
    for suffix in '.onnx', '.pth':
        network = Tracker(export('ctracker').with_suffix(suffix), device='cpu').detector.network
        results.append(network.finish(network.run(image, None, return_images=False)[1]))
    np.testing.assert_allclose(results[0]['scores'], results[1]['scores'], rtol=1e-3)
    np.testing.assert_allclose(results[0]['next_boxes'][:, :5], results[1]['next_boxes'][:, :5], atol=0.01)


def test_tracking_with_an_export_needs_no_torch(export, scene, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from mmlt.cli import main; sys.exit(main())"
    options = ['track', export('fairmot'), scene, '--out', tmp_path, '--video', '--association', 'fusion']
    subprocess.run([sys.executable, '-c', script, *options], check=True)
    assert len(read_results(tmp_path / 'plaza.txt')) > 0


@pytest.mark.parametrize(
    ('metadata', 'message'),
    [({}, 'holds no tracker settings'), ({'mmlt': json.dumps({'version': 2})}, 'is in export format 2')],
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
