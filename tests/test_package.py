"""The layers, and the wheel as users install it."""

import ast
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.core.video import open_source
from tests.conftest import REPO

LAYERS = [
    ['core'],
    ['ops'],
    ['registry'],
    ['inference', 'longtail'],
    ['datasets', 'models', 'evaluation'],
    ['engine'],
    ['apis'],
    ['cli'],
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split('.') for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split('.')


@pytest.mark.parametrize('package', [name for name in RANK if name != 'registry'])
def test_imports_run_one_way(package):
    for path in (REPO / 'mmlt' / package).rglob('*.py'):
        for top, *rest in imports_of(path):
            if top == 'mmlt' and rest and rest[0] != package:
                assert RANK[rest[0]] < RANK[package], path
            assert package != 'core' or top not in ('torch', 'mmengine', 'mmcv', 'mmdet'), path


def test_help_imports_no_array_library():
    code = 'import json, sys, mmlt.cli; mmlt.cli.build_parser(); print(json.dumps(list(sys.modules)))'
    loaded = json.loads(subprocess.run([sys.executable, '-c', code], capture_output=True, check=True).stdout)
    assert not {'torch', 'numpy'} & set(loaded)


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source = tmp_path / 'source'
    for name in 'mmlt', 'configs', 'tools':
        shutil.copytree(REPO / name, source / name, ignore=shutil.ignore_patterns('.mim', '__pycache__'))
    for name in 'pyproject.toml', 'setup.py', 'MANIFEST.in', 'README.md', 'LICENSE':
        shutil.copy(REPO / name, source)
    subprocess.run([sys.executable, '-m', 'build', '--no-isolation', source], check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob('dist/*.whl'))) as wheel:
        assert {'mmlt/.mim/tools/dist_train.sh', 'mmlt/.mim/configs/_base_/runtime.py'} <= set(
            wheel.namelist()
        )
        wheel.extractall(tmp_path / 'site')

    env = os.environ | {'PYTHONPATH': str(tmp_path / 'site'), 'HF_HUB_OFFLINE': '1'}
    code = 'import mmlt.cli; print(mmlt.__file__); raise SystemExit(mmlt.cli.main(["demo"]))'
    done = subprocess.run([sys.executable, '-c', code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / 'site'))
    out = tmp_path / 'mmlt-demo'
    assert evaluate(out / 'data', out, 'second-half')['combined']['HOTA'] >= 50
    with open_source(out / 'plaza.mp4') as video:
        assert sum(1 for _ in video) == 240
