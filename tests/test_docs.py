"""The examples in the docs run as they are printed."""

import re
import shutil

from mmlt.apis.demo.scene import write_scene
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
