"""The manual's examples run as printed, its links lead somewhere, and its generated pages are current."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from mmengine.config import Config

from mmlt.core.association import ASSOCIATORS
from mmlt.core.errors import MmltError
from mmlt.core.formats.readers import READERS
from mmlt.inference.detectors import DETECTORS
from tests.conftest import REPO, once
from tests.manual.examples import check_command, run_command, run_python, run_session
from tests.manual.pages import PAGES, anchors_of, blocks_of, prose_of
from tests.manual.stand_ins import shrink, write_stand_ins
from tests.tiny_models import write_tiny_diffusion
from tools import make_docs

#: Why a command is only checked and not run, and a pattern that is searched for in it.
NOT_RUN = {
    'installs packages': r'^(pip|apt-get|source|python -m venv) ',
    'is a check of the project itself': r'^(\w+=\S+ )?(pytest|ruff|mypy)\b|make_docs',
    'is run by tests/apis/test_demo.py': r'^mmlt demo$',
    'is run by tests/test_your_data.py': r'^mmlt (export runs/mine|track) mine\.onnx',
    'is run by tests/apis/test_export.py': r' fast\.onnx ',
    'needs a cluster': r'tools/slurm_',
    'is a benchmark, which takes minutes or needs real data or a GPU': r'^python -m benchmarks',
    'needs a published checkpoint, which is a large download': r'^mmlt convert |fairmot_longtail_mot17\.py',
}
NOT_CODE = 'text', 'bibtex', 'json'


def is_excused(command):
    return any(re.search(pattern, command) for pattern in NOT_RUN.values())


@pytest.fixture(scope='module')
def stand_ins(run_dir, trained):
    return once(run_dir, 'stand-ins', lambda folder: write_stand_ins(folder, trained))


@pytest.fixture(scope='module')
def stylizer(tmp_path_factory):
    return write_tiny_diffusion(tmp_path_factory.mktemp('diffusion'))


@pytest.fixture
def readers_folder(stand_ins, stylizer, quick_exports, quick_plots, tmp_path, monkeypatch):
    """Work in a copy of the stand-ins, with every config shrunk, and forget what the examples register."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / 'work'))
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / 'cache'))
    monkeypatch.setenv('MMLT_DEBUG', '1')
    monkeypatch.setattr(sys, 'path', [*sys.path])
    read = Config.fromfile
    monkeypatch.setattr(Config, 'fromfile', lambda path: shrink(read(path), stylizer))
    yield
    for plugins in ASSOCIATORS, DETECTORS, READERS:
        for name, part in list(plugins.items()):
            if not part.__module__.startswith(('mmlt.', 'tests.')):
                del plugins._parts[name]
    for file in Path.cwd().glob('*.py'):
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize('page', [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_every_example_runs(page, readers_folder):
    for block in blocks_of(page):
        if block.is_shell:
            for command in block.commands():
                if is_excused(command):
                    check_command(command)
                else:
                    run_command(command)
        elif block.language == 'python':
            run_python(block)
        elif block.language == 'pycon':
            run_session(block)
        else:
            assert block.language in NOT_CODE, block.code
            assert not re.search(r'^(mmlt|torchrun|python) ', block.code, re.MULTILINE), 'Mark it as sh.'


def test_every_reason_not_to_run_a_command_is_needed():
    blocks = [block for page in PAGES for block in blocks_of(page) if block.is_shell]
    commands = [command for block in blocks for command in block.commands()]
    assert [
        why for why, pattern in NOT_RUN.items() if not any(map(re.compile(pattern).search, commands))
    ] == []


@pytest.mark.parametrize(
    'command',
    [
        'mmlt train fairmot_light --no-such-option',
        'mmlt ablate fairmot_{light,missing}',
        'GPUS=2 tools/slurm_train.sh PARTITION JOB configs/missing.py work',
        'torchrun --nproc-per-node 2 -m mmlt track best.pth',
        'python -m benchmarks --only missing',
        'python -m benchmarks.missing',
    ],
)
def test_a_wrong_command_is_caught_without_running_it(command):
    with pytest.raises((AssertionError, SystemExit, MmltError)):
        check_command(command)


def test_every_link_leads_to_a_file_and_a_heading():
    broken, linked = [], set()
    for page in *PAGES, REPO / 'CHANGELOG.md':
        for name, anchor in re.findall(r'\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)', prose_of(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f'{page.name}: {name}#{anchor}')
            if page.name == 'README.md':
                linked.add(target)
    assert broken == []
    assert [page.name for page in PAGES[1:] if page not in linked] == [], 'The README lists every page.'


@pytest.mark.parametrize('name', make_docs.PAGES)
def test_the_generated_pages_are_current(name):
    written = (REPO / 'docs' / name).read_text(encoding='utf-8')
    assert written == make_docs.PAGES[name](), 'Run python tools/make_docs.py.'
