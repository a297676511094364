"""The examples in the docs run as they are printed."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import numpy as np

from mmlt.apis.demo.scene import write_scene
from mmlt.core.video import VideoWriter, read_image
from tests.conftest import REPO
from tests.runs import run, train, weights
from tests.tiny_models import write_tiny_diffusion


def test_the_three_components_plug_into_another_tracker(tmp_path, monkeypatch, capsys):
    model, config = re.findall(
        r'```python\n(.*?)```', (REPO / 'docs' / 'extending.md').read_text(), re.DOTALL
    )
    configs = shutil.copytree(REPO / 'configs', tmp_path / 'configs')
    (tmp_path / 'pooled.py').write_text(model)
    (configs / 'pooled_light.py').write_text(config)
    monkeypatch.syspath_prepend(tmp_path)

    write_scene(tmp_path / 'data' / 'still', frames=32, size=(160, 96))
    write_scene(tmp_path / 'data' / 'pan', frames=4, size=(160, 96), moving=True)
    cheap = dict(segmenter=dict(type='grabcut'), camera={'still': 'stationary', 'pan': 'moving'})
    dataset = dict(
        roots=['.'], sva=cheap, dva=dict(cheap, stylizer=write_tiny_diffusion(tmp_path / 'diffusion'))
    )
    (configs / 'small.py').write_text(
        f"_base_ = 'pooled_light.py'\nmodel = dict(input_size=(96, 64))\ntrain_cfg = dict(max_epochs=1)\n"
        f'train_dataloader = dict(num_workers=0, dataset={dataset})\n'
        f"test_dataloader = dict(num_workers=0, dataset=dict(roots=['.']))\n"
    )
    work = tmp_path / 'run'
    assert train(tmp_path / 'data', work, flags=['--no-pretrained'], config=configs / 'small.py') == 0
    assert 'reid_head.others.weight' in weights(work / 'epoch_1.pth')
    assert (
        run(
            'test',
            configs / 'small.py',
            work / 'epoch_1.pth',
            '--data-root',
            tmp_path / 'data',
            '--work-dir',
            work,
        )
        == 0
    )
    assert 'HOTA' in capsys.readouterr().out


def test_from_a_cvat_zip_to_onnx(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scene = write_scene(Path('scene'), frames=40, size=(160, 96), classes=('person', 'cart'))
    (scene / 'seqinfo.ini').unlink()  # CVAT writes none
    shutil.make_archive('exports/gate', 'zip', scene)
    with VideoWriter(Path('street.mp4'), 30) as video:
        for path in sorted(scene.glob('img1/*'))[:20]:
            video.write(read_image(path))

    tracked = []
    brief = '--no-pretrained --cfg-options train_cfg.max_epochs=10 train_dataloader.batch_size=4'
    for line in re.findall(r'^mmlt (.*)', (REPO / 'docs' / 'your-data.md').read_text(), re.MULTILINE):
        words = shlex.split(f'{line} {brief}' if line.startswith('train') else line)
        assert run(*(glob.glob(word)[0] if '*' in word else word for word in words)) == 0  # noqa: PTH207
        if line.startswith('track'):
            tracked.append(np.loadtxt('tracks/street.txt', delimiter=','))

    scores = dict(re.findall(r'^(person|cart) +([\d.]+)', capsys.readouterr().out, re.MULTILINE))
    assert min(float(scores['person']), float(scores['cart'])) > 20
    from_torch, from_onnx = tracked
    assert set(from_torch[:, 7]) == {1, 2}
    np.testing.assert_array_equal(from_onnx[:, [0, 1, 7]], from_torch[:, [0, 1, 7]])
