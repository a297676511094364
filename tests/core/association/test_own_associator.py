"""The examples of docs/association.md run as they are printed."""

import re
import shlex
import sys
from pathlib import Path

from mmlt.core.association import ASSOCIATORS
from mmlt.core.formats import read_results
from tests.conftest import REPO
from tests.runs import run

PAGE = (REPO / 'docs' / 'association.md').read_text()
FIRST_FRAME, GREEDY = re.findall(r'```python\n(.*?)```', PAGE, re.DOTALL)


def test_a_lone_clear_box_gets_an_id_at_once(capsys):
    exec(FIRST_FRAME, {})
    assert capsys.readouterr().out == '[1]\n'


def test_an_associator_is_one_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', [*sys.path])
    monkeypatch.setattr(ASSOCIATORS, '_parts', dict(ASSOCIATORS))
    Path('greedy.py').write_text(GREEDY)
    Path('clip').mkdir()
    Path('clip/seqinfo.ini').write_text('[Sequence]\nframeRate=30\nseqLength=5\n')
    Path('detections.txt').write_text(
        ''.join(f'{t},-1,{x + t},0,40,100,0.9\n' for t in range(1, 6) for x in (0, 99))
    )
    command = shlex.split(re.search(r'^mmlt (associate .*greedy.*)$', PAGE, re.MULTILINE)[1])
    assert run(*command) == 0
    assert read_results(Path('tracks/clip.txt')).ids.tolist() == [1, 2] * 5
    assert run(*command, 'min_iou=2') != 0
    assert 'from 0 to 1' in capsys.readouterr().err
