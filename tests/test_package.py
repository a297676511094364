"""The layers, and the wheel as users install it."""

import ast
import graphlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import mmlt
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


MODULES = {
    '.'.join(path.relative_to(REPO).with_suffix('').parts).removesuffix('.__init__'): path
    for path in (REPO / 'mmlt').rglob('*.py')
    if '.mim' not in path.parts
}


def imports_of(module):
    """The modules that a module imports anywhere, even inside a function."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            members = (f'{node.module}.{alias.name}' for alias in node.names)
            yield from (member if member in MODULES else node.module for member in members)


@pytest.mark.parametrize('package', RANK)
def test_imports_run_one_way(package):
    for module in (name for name in MODULES if name.split('.')[1:2] == [package]):
        for top, *rest in (name.split('.') for name in imports_of(module)):
            if top == 'mmlt' and rest and rest[0] != package:
                assert RANK[rest[0]] < RANK[package], module
            assert package != 'core' or top not in ('torch', 'mmengine', 'mmcv', 'mmdet'), module


def test_group_softmax_needs_no_openmmlab():
    needed, pending = set(), ['mmlt.longtail.group_softmax']
    while pending:
        module = pending.pop()
        needed.add(module)
        if module in MODULES and module != 'mmlt':  # which imports only for type checkers
            pending += {module.rpartition('.')[0], *imports_of(module)} - needed
    libraries = {module.partition('.')[0] for module in needed}
    assert 'torch' in libraries and not libraries & {'mmengine', 'mmcv', 'mmdet'}


def test_no_import_runs_in_a_circle():
    graph = {
        module: {name for name in imports_of(module) if name in MODULES} - {module} for module in MODULES
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_every_exported_name_is_there_and_known_to_type_checkers():
    declared = re.findall(r'(\w+) as \1\b', MODULES['mmlt'].read_text())
    assert sorted(declared) == mmlt.__all__
    assert all(getattr(mmlt, name).__doc__ for name in mmlt.__all__)


def test_a_tracker_for_your_own_detections_imports_no_torch_and_sets_nothing():
    code = """
import logging, os, signal, sys
import numpy, cv2, numba
state = lambda: ({**os.environ}, [*logging.root.handlers], signal.getsignal(signal.SIGTERM), [*sys.path])
before = state()
import mmlt
assert mmlt.Tracker().update([[10, 20, 50, 120, 0.9, 0]]).ids.tolist() == [1]
assert state() == before and 'torch' not in sys.modules
"""
    assert subprocess.run([sys.executable, '-c', code]).returncode == 0


def test_help_imports_no_array_library():
    code = 'import json, sys, mmlt.cli; mmlt.cli.build_parser(); print(json.dumps(list(sys.modules)))'
    loaded = json.loads(subprocess.run([sys.executable, '-c', code], capture_output=True, check=True).stdout)
    assert not {'torch', 'numpy'} & set(loaded)


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob('*') if path.is_file())
    return {path for path in paths if not {'.mim', '__pycache__'} & set(path.parts)}


def test_a_wheel_has_every_file_and_finds_its_configs_outside_the_checkout(tmp_path):
    source, site = tmp_path / 'source', tmp_path / 'site'
    for name in 'mmlt', 'configs', 'tools':
        shutil.copytree(REPO / name, source / name, ignore=shutil.ignore_patterns('.mim', '__pycache__'))
    for name in 'pyproject.toml', 'setup.py', 'MANIFEST.in', 'README.md', 'LICENSE':
        shutil.copy(REPO / name, source)
    subprocess.run([sys.executable, '-m', 'build', '--no-isolation', source], check=True, capture_output=True)
    shutil.unpack_archive(next(source.glob('dist/*.whl')), site, 'zip')
    assert files_in(site / 'mmlt') == files_in(REPO / 'mmlt')
    for name in 'configs', 'tools':
        assert files_in(site / 'mmlt' / '.mim' / name) == files_in(REPO / name)

    code = 'from mmlt.core.shipped import shipped_config; print(shipped_config("demo"))'
    env = os.environ | {'PYTHONPATH': str(site)}
    found = subprocess.check_output([sys.executable, '-c', code], cwd=tmp_path, env=env, text=True)
    assert found.strip() == str(site / 'mmlt' / '.mim' / 'configs' / 'demo.py')
