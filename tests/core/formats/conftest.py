import pytest

from tests.core.formats.users_files import Shell


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """The command line, in ``tmp_path`` and with a cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / '.cache'))
    return Shell(tmp_path, capsys)
