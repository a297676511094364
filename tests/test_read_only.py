"""An install and a home folder that cannot be written to, as under ``docker run --read-only``."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import REPO
from tests.released.make import STORED


@pytest.fixture
def python(tmp_path):
    """Runs code on such an install. Files stand where folders would be made, which stops even root."""
    package = tmp_path / 'site' / 'mmlt'
    shutil.copytree(REPO / 'mmlt', package, ignore=shutil.ignore_patterns('__pycache__', '.mim'))
    for module in list(package.rglob('__init__.py')):
        module.with_name('__pycache__').touch()
    (tmp_path / 'home').touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(('XDG_', 'NUMBA_', 'MMLT_', 'HF_'))}

    def run(code, **settings):
        environment = kept | {'HOME': str(tmp_path / 'home'), 'PYTHONPATH': str(package.parent)} | settings
        command = [sys.executable, '-c', f'import mmlt; assert mmlt.__path__ == [{str(package)!r}]\n{code}']
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


def test_commands_run_with_nowhere_to_cache(python, tmp_path):
    data, model = str(STORED / 'data'), str(STORED / 'model.onnx')
    commands = [
        ['track', model, data, '--out', 'tracked', '--video'],
        ['associate', data, 'tracked', '--out', 'associated', '--association', 'jde'],
        ['stats', data],
    ]
    python(f'from mmlt.cli import main\nfor command in {commands}: assert main(command) == 0')
    assert (tmp_path / 'associated' / 'plaza.txt').stat().st_size


def test_machine_code_is_kept_in_a_writable_cache(python, tmp_path):
    (tmp_path / 'site' / 'mmlt' / 'double.py').write_text(
        'from mmlt.core.jit import compiled\n@compiled()\ndef double(x): return 2 * x'
    )
    python('from mmlt.double import double; assert double(2) == 4', MMLT_CACHE=str(tmp_path / 'cache'))
    assert list((tmp_path / 'cache' / 'numba').rglob('double*.nbc'))
