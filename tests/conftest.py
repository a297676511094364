import atexit
import gc
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from mmlt.core.libraries import configure_libraries

REPO = Path(__file__).resolve().parents[1]
PACKED_DATA = REPO.parent / 'shared' / 'data'
DATA_GUIDE = 'docs/contributing.md'
#: ``--gpu`` opens only these files, since the others need libraries that a GPU machine may lack.
GPU_TESTS = [
    REPO / 'tests' / 'gpu' / 'test_commands.py',
    REPO / 'tests' / 'inference' / 'engines' / 'test_loading.py',
    REPO / 'tests' / 'inference' / 'engines' / 'test_network.py',
    REPO / 'tests' / 'ops' / 'kernels' / 'test_results.py',
]

# The suite runs one worker a core.
os.environ.setdefault('OMP_NUM_THREADS', '1')
os.environ.setdefault('OPENCV_FOR_THREADS_NUM', '1')
# Results are then the same on every CPU, and no checkpoint waits to be converted. See the fixture `openvino`.
os.environ['MMLT_OPENVINO'] = '0'
gc.set_threshold(100_000)  # A search for cycles may scan a million objects of torch's and OpenMMLab's.
configure_libraries()  # Some tests import onnxruntime themselves.


def pytest_addoption(parser):
    parser.addoption('--gpu', action='store_true', help='run the tests of the GPU path, and only those')


def pytest_configure(config):
    config.addinivalue_line('markers', 'gpu: runs only with --gpu, on a real GPU')
    config.addinivalue_line('markers', 'sample(*parts): skips unless the real data has these parts')
    config.addinivalue_line('markers', 'long: takes half a minute or more, and so starts early')
    if not config.getoption('gpu'):  # The other tests hold the CPU's results, on any machine.
        os.environ['CUDA_VISIBLE_DEVICES'] = '-1'
    if hasattr(config, 'workerinput'):
        # Once a worker has reported, all would wait while it freed the libraries' objects one by one.
        config.add_cleanup(gc.freeze)
        atexit.register(os._exit, 0)  # It runs after the handlers that the libraries go on to register.


def pytest_ignore_collect(collection_path, config):
    if config.getoption('gpu') and collection_path.is_file() and collection_path not in GPU_TESTS:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption('gpu'):
        items[:] = [item for item in items if item.get_closest_marker('gpu')]
        return
    for item in items:
        if item.get_closest_marker('gpu'):
            assert item.path in GPU_TESTS, f'Add {item.path} to GPU_TESTS.'
            item.add_marker(pytest.mark.skip('needs a GPU, and pytest --gpu'))
    # A long test that came last would leave a core idle. Next come the tests that need the shared model, so
    # that the first worker trains it while the second has tests that need not wait for it.
    needing = {item.path for item in items if 'trained' in item.fixturenames}
    items.sort(key=lambda item: (not item.get_closest_marker('long'), item.path not in needing))


@pytest.fixture(scope='session')
def run_dir(tmp_path_factory):
    """A folder that all workers of one run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if 'PYTEST_XDIST_WORKER' in os.environ else base


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    os.environ['MMLT_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='session', autouse=True)
def unformatted_configs():
    """MMEngine reformats the config each time that it logs it, which is half the time of a short run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('yapf.yapflib.yapf_api.FormatCode', lambda text, **style: (text, False))
        yield


@pytest.fixture(scope='session')
def quick_exports():
    """Torch builds the same table of operators for each ONNX export, which takes a second."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ONNXRegistry, 'from_torchlib', staticmethod(cache(ONNXRegistry.from_torchlib)))
        yield


@pytest.fixture(scope='session')
def shared_data():
    """The packed sample data, which also has the official FairMOT's checkpoint and recorded outputs."""
    if not PACKED_DATA.is_dir():
        pytest.skip(f'needs the recorded outputs in ../shared/data; see {DATA_GUIDE}')
    return PACKED_DATA


@pytest.fixture(scope='session')
def real_data(run_dir):
    """The folder of real data, which has at least ``labels/`` and ``mini/``. Never write here.

    Mark a test that reads another part of it, as in ``@pytest.mark.sample('results')``.
    """
    folder = Path(os.environ.get('MMLT_SAMPLE_DATA', run_dir / 'sample-data')).resolve()
    with FileLock(run_dir / 'sample-data.lock'):
        if PACKED_DATA.is_dir() and not folder.exists():
            subprocess.run([sys.executable, PACKED_DATA / 'unpack.py', folder], check=True)
    require(folder, 'labels', 'mini')
    return folder


@pytest.fixture(autouse=True)
def marked_sample_parts(request):
    for marker in request.node.iter_markers('sample'):
        require(request.getfixturevalue('real_data'), *marker.args)


def require(folder, *parts):
    for part in parts:
        if not (folder / part).exists():
            pytest.skip(f'needs {part}/ in $MMLT_SAMPLE_DATA; see {DATA_GUIDE}')


def once(run_dir, name, make):
    """A folder that the first worker to ask fills with ``make(folder)``."""
    folder, done = run_dir / name, run_dir / f'{name}.done'
    with FileLock(run_dir / f'{name}.lock'):
        if not done.exists():
            make(folder)
            done.touch()
    return folder


@pytest.fixture(scope='session')
def scene(run_dir):
    """A data root with one generated sequence, ``plaza``: 48 frames of 160x96. Never write here."""
    from mmlt.apis.demo.scene import write_scene

    return once(run_dir, 'scene', lambda root: write_scene(root / 'plaza', frames=48, size=(160, 96)))


@pytest.fixture(scope='session')
def trained(run_dir, scene):
    """A checkpoint of ``tests/tiny.py`` that has learnt ``scene`` well enough to track it."""
    from mmlt.cli import main

    def train(folder):
        options = [
            '--data-root',
            str(scene),
            '--work-dir',
            str(folder),
            '--cfg-options',
            'train_cfg.max_epochs=15',
        ]
        assert main(['train', str(REPO / 'tests' / 'tiny.py'), *options]) == 0

    return once(run_dir, 'trained', train) / 'epoch_15.pth'


@pytest.fixture
def openvino(monkeypatch):
    """Has the CPU run models as it does for users."""
    monkeypatch.delenv('MMLT_OPENVINO')


@pytest.fixture
def quick_plots(monkeypatch):
    """Laying out an ablation's plots takes as long as a tiny run."""
    monkeypatch.setattr('matplotlib.layout_engine.ConstrainedLayoutEngine.execute', lambda *_: None)


@pytest.fixture
def hub_model():
    """``hub_model(name)`` gives the name back once its weights are here, and skips if they cannot be had."""

    def fetched(name):
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(name, 'model.safetensors')
        except OSError:
            pytest.skip(f'needs {name} from the Hugging Face hub')
        return name

    return fetched
