import numpy as np
import pytest
from mmengine.config import Config

from mmlt.apis.config import load_config
from mmlt.apis.demo.scene import write_scene
from mmlt.apis.prepare import needs_assets, prepare
from mmlt.cli import main
from mmlt.datasets.transforms import TailTrajectoryContinuation
from mmlt.registry import TRANSFORMS
from tests.blocks import CALLS, dataset_of, dva, sva, track, write_blocks
from tests.tiny_models import write_tiny_diffusion

PIPELINE = [dict(type=name) for name in ('LoadFrames', 'RandomWarp', 'PackFrames')]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / 'cache'))
    CALLS.clear()


@pytest.fixture
def yard(tmp_path):
    return write_blocks(
        tmp_path / 'data' / 'yard', [*track(1, range(12), 11, 61), *track(2, range(4), 41, 11)]
    )


@pytest.fixture
def command(tmp_path):
    def command(name, *options, **settings):
        dataset = dict(type='MOTDataset', roots=['.'], pipeline=PIPELINE, **settings)
        config = tmp_path / 'config.py'
        config.write_text(f'model = dict(input_size=(96, 64))\ntrain_dataloader = dict(dataset={dataset})')
        return main([name, str(config), '--data-root', str(tmp_path / 'data'), *map(str, options)])

    return command


def test_prepare_fills_the_cache_with_grabcut_and_diffusion(command, tmp_path):
    write_scene(tmp_path / 'data' / 'still', frames=16, size=(160, 96))
    write_scene(tmp_path / 'data' / 'panning', frames=3, size=(160, 96), moving=True)
    shared = dict(segmenter=dict(type='grabcut'), camera={'still': 'stationary', 'panning': 'moving'})
    settings = dict(sva=sva(**shared), dva=dva(**shared, stylizer=write_tiny_diffusion(tmp_path / 'model')))
    assert command('prepare', **settings) == 0
    dataset, plain = dataset_of(tmp_path / 'data', prepared=False, **settings), dataset_of(tmp_path / 'data')
    changed = [not np.array_equal(dataset[i]['img'], plain[i]['img']) for i in range(len(plain))]
    assert all(changed[:3]) and any(changed[3:])


def test_prepare_finds_a_transform_in_a_wrapped_mmdet_pipeline(yard):
    pipeline = [dict(type='mmlt.LoadFrames'), sva() | dict(type='mmlt.TailTrajectoryContinuation')]
    inner = dict(type='mmlt.MOTDataset', data_root=str(yard), roots=['.'], pipeline=pipeline)
    wrapper = dict(type='MultiImageMixDataset', dataset=inner, pipeline=[])
    prepare(Config(dict(default_scope='mmdet', train_dataloader=dict(dataset=wrapper))))
    assert len(dataset_of(yard, prepared=False, sva=sva())[4]['gt_bboxes']) == 2


def test_without_sva_or_dva_prepare_reads_no_data(command, capsys, tmp_path):
    assert command('prepare') == 0
    assert 'no SVA or DVA' in capsys.readouterr().out and not (tmp_path / 'cache').exists()


def test_a_model_that_does_not_load_fails_the_command(command, yard, tmp_path, capsys):
    (tmp_path / 'sam.pth').write_text('not weights')
    assert command('prepare', sva=sva(segmenter=dict(type='sam', model=str(tmp_path / 'sam.pth')))) == 1
    assert 'Cannot load the model' in capsys.readouterr().err


def test_a_subclass_of_sva_is_prepared_wherever_it_is_in_the_pipeline(monkeypatch):
    monkeypatch.setitem(TRANSFORMS.module_dict, 'Mine', type('Mine', (TailTrajectoryContinuation,), {}))
    cfg = load_config('fairmot_light')
    assert not needs_assets(cfg)
    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type='RandomApply', transforms=[dict(type='Mine')]))
    assert needs_assets(cfg)
