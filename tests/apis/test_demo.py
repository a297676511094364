import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.core.video import open_source
from tests.runs import run


@pytest.mark.long
def test_the_demo_learns_its_scene_without_a_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_OFFLINE', True)
    assert run('demo') == 0
    out = tmp_path / 'mmlt-demo'
    score = evaluate(out / 'data', out, 'second-half')['combined']['HOTA']
    assert score >= 65 and f'{score:.2f}' in capsys.readouterr().out
    with open_source(out / 'plaza.mp4') as video:
        assert sum(1 for _ in video) == 240
