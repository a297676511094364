"""The examples in the docs run as they are printed."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from mmlt.apis.demo.scene import write_scene
from mmlt.core.video import VideoWriter, read_image
from tests.blobs import walk, write_clip
from tests.conftest import REPO
from tests.runs import run, train, weights
from tests.tiny_models import write_tiny_diffusion


def test_the_three_components_plug_into_another_tracker(tmp_path, monkeypatch, capsys):
    model, config = re.findall(
        r'```python\n(.*?)```', (REPO / 'docs' / 'extending.md').read_text(), re.DOTALL
    )
    (tmp_path / 'pooled.py').write_text(model)
    (tmp_path / 'pooled_light.py').write_text(config)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', [*sys.path])

    write_scene(tmp_path / 'data' / 'still', frames=32, size=(160, 96))
    write_scene(tmp_path / 'data' / 'pan', frames=4, size=(160, 96), moving=True)
    cheap = dict(segmenter=dict(type='grabcut'), camera={'still': 'stationary', 'pan': 'moving'})
    dataset = dict(
        roots=['.'], sva=cheap, dva=dict(cheap, stylizer=write_tiny_diffusion(tmp_path / 'diffusion'))
    )
    Path('small.py').write_text(
        f"_base_ = 'pooled_light.py'\nmodel = dict(input_size=(96, 64))\ntrain_cfg = dict(max_epochs=1)\n"
        f'train_dataloader = dict(num_workers=0, dataset={dataset})\n'
        f"test_dataloader = dict(num_workers=0, dataset=dict(roots=['.']))\n"
    )
    own = '--import', 'pooled'
    assert train('data', 'run', flags=['--no-pretrained', *own], config='small.py') == 0
    assert 'reid_head.others.weight' in weights('run')
    assert run('test', 'small.py', 'run', '--work-dir', 'run', *own) == 0
    assert 'HOTA' in capsys.readouterr().out
    assert run('tune', 'data/still', 'run', '--trials', 2, *own) == 0
    assert run('export', 'run', 'pooled.onnx', *own) == 0
    for model in 'run', 'pooled.onnx':
        assert run('track', model, 'data/pan', '--out', f'{model}-tracks', *own) == 0


@pytest.mark.parametrize('page', ['tracking.md', 'detectors.md'])
def test_the_examples_of_tracking_run(page, trained, tmp_path, monkeypatch):
    """DETR is swapped for the small checkpoint here; `tests/inference/test_hub.py` runs it for real."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', [*sys.path])
    scene = write_scene(Path('data', 'square'), frames=24, size=(160, 96))
    with VideoWriter(Path('street.mp4'), 30) as video:
        for path in sorted(scene.glob('img1/*')):
            video.write(read_image(path))
    for day in 'day1', 'day2':
        Path(day).mkdir()
        shutil.copy('street.mp4', Path(day, 'cam.mp4'))
    shutil.copy(trained, 'best.pth')
    Path('detections.txt').write_text('1,-1,10,20,40,60,0.9\n2,-1,11,20,40,60,0.9\n')

    text = (REPO / 'docs' / page).read_text()
    text = text.replace('facebook/detr-resnet-50 street.mp4 --classes person', 'best.pth street.mp4')
    blocks = re.findall(r'(?:as `(\w+\.py)`:\s+)?```(python|sh)\n(.*?)```', text, re.DOTALL)
    assert len(blocks) >= 5
    for file_name, language, code in blocks:
        if file_name:
            Path(file_name).write_text(code)
        elif language == 'python':
            exec(code, {})
        else:
            assert [run(*shlex.split(line)[1:]) for line in code.splitlines()] == [0] * code.count('\n')


def test_the_readmes_python_runs(trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / 'street.mp4', walk(frames=3))
    (code,) = re.findall(r'```python\n(.*?)```', (REPO / 'README.md').read_text(), re.DOTALL)
    exec(code.replace('facebook/detr-resnet-50', str(trained)).replace("'person'", "'pedestrian'"), {})
    assert [line[0] for line in capsys.readouterr().out.splitlines() if line[0].isdigit()] == ['0', '1', '2']


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [REPO / 'README.md', REPO / 'CHANGELOG.md', *(REPO / 'docs').glob('*.md')]:
        for name, anchor in re.findall(r'\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)', page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f'{page.name}: {name}'
            if anchor:
                headings = re.findall(r'^#+ (.*)', target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r'[^\w -]', '', heading).replace(' ', '-') for heading in headings]
                assert anchor in anchors, f'{page.name}: {name}#{anchor}'
