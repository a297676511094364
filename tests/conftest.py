import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

REPO = Path(__file__).resolve().parents[1]

# The suite runs one worker a core.
os.environ.setdefault('OMP_NUM_THREADS', '1')


@pytest.fixture(scope='session')
def run_dir(tmp_path_factory):
    """A folder that all workers of one run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if 'PYTEST_XDIST_WORKER' in os.environ else base


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    os.environ['MMLT_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='session')
def shared_data():
    """The sample data as packed, which holds ``fairmot/`` and ``video/``."""
    folder = REPO.parent / 'shared' / 'data'
    if not folder.is_dir():
        pytest.skip('needs the sample data in ../shared/data')
    return folder


@pytest.fixture(scope='session')
def real_data(shared_data, run_dir):
    """The unpacked sample data: ``mini/``, ``labels/``, ``detections/`` and ``results/``. Never write here."""
    folder = Path(os.environ.get('MMLT_SAMPLE_DATA', run_dir / 'sample-data'))
    with FileLock(run_dir / 'sample-data.lock'):
        subprocess.run([sys.executable, shared_data / 'unpack.py', folder], check=True)
    return folder
