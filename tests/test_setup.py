import runpy
import shutil
from pathlib import Path

import setuptools

from tests.conftest import REPO


def test_an_editable_install_needs_no_right_to_make_links(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError('A required privilege is not held by the client')

    for name in 'configs', 'tools':
        shutil.copytree(REPO / name, tmp_path / name)
    monkeypatch.setattr(setuptools, 'setup', lambda **settings: None)
    monkeypatch.setattr(Path, 'symlink_to', refuse)
    build = runpy.run_path(shutil.copy(REPO / 'setup.py', tmp_path))['BuildWithMim'](
        setuptools.Distribution({'script_name': 'setup.py'})
    )
    build.ensure_finalized()
    build.editable_mode = True
    build.run()
    assert (tmp_path / 'mmlt/.mim/tools/train.py').is_file()
