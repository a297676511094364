import itertools

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.runner import Runner

from mmlt.apis.demo.scene import write_scene
from mmlt.core.video import read_image
from mmlt.datasets.transforms import DiffusionBackgroundStyle
from mmlt.engine.checkpoint import load_model, read_checkpoint
from tests.conftest import REPO
from tests.runs import GS, TINY, derived, run, snapshot, train, weights
from tests.tiny_models import write_tiny_diffusion

DATASET = 'train_dataloader.dataset'
SVA = dict(
    type='TailTrajectoryContinuation', tail_threshold=5, camera={'still': 'stationary', 'pan': 'moving'}
)


@pytest.fixture(scope='module')
def two_cameras(tmp_path_factory):
    root = tmp_path_factory.mktemp('cameras')
    write_scene(root / 'still', frames=32, size=(160, 96))
    write_scene(root / 'pan', frames=4, size=(160, 96), moving=True)
    return root


@pytest.fixture(scope='module')
def switches(tmp_path_factory):
    cheap = dict(segmenter=dict(type='grabcut'), camera=SVA['camera'])
    stylizer = write_tiny_diffusion(tmp_path_factory.mktemp('diffusion'))
    return SVA | cheap, dict(
        type='DiffusionBackgroundStyle', original_probability=0.3, stylizer=stylizer, **cheap
    )


@pytest.mark.parametrize(('sva', 'dva', 'gs'), list(itertools.product([False, True], repeat=3)))
def test_every_combination_trains_and_leaves_the_data_alone(
    sva, dva, gs, two_cameras, switches, tmp_path, monkeypatch
):
    restyled, transform = [], DiffusionBackgroundStyle.transform
    monkeypatch.setattr(
        DiffusionBackgroundStyle, 'transform', lambda *given: restyled.append(True) or transform(*given)
    )
    dataset = dict(split='first-half', sva=switches[0] if sva else None, dva=switches[1] if dva else None)
    config = derived(tmp_path, TINY, train_dataloader=dict(dataset=dataset))
    before = snapshot(two_cameras)
    assert train(two_cameras, tmp_path / 'run', *[GS, 'model.reid_head.others=True'] * gs, config=config) == 0
    assert snapshot(two_cameras) == before

    state = weights(tmp_path / 'run' / 'epoch_1.pth')
    frames = [np.loadtxt(two_cameras / name / 'gt/gt.txt', delimiter=',')[:, 0] for name in ('still', 'pan')]
    annotated = (frames[0] <= 16).sum() + (frames[1] <= 2).sum()
    assert np.sign(state['reid_head.counts'].sum().item() - annotated) == sva
    assert bool(restyled) == dva
    assert ('reid_head.others.weight' in state) == gs


def test_mmdet_bytetrack_trains_with_sva_and_dva_and_is_scored(two_cameras, switches, tmp_path, capsys):
    sva, dva = ({**switch, 'type': f'mmlt.{switch["type"]}'} for switch in switches)
    cfg = Config.fromfile(REPO / 'configs' / 'bytetrack_longtail_mot17half.py')
    detector = cfg.model.detector
    detector.backbone.update(deepen_factor=0.1, widen_factor=0.125)
    detector.neck.update(in_channels=[32, 64, 128], out_channels=32, num_csp_blocks=1)
    detector.bbox_head.update(in_channels=32, feat_channels=32, stacked_convs=1)
    cfg.model.data_preprocessor.batch_augments = None
    cfg.train_dataloader.dataset.dataset.update(roots=['.'], sva=sva, dva=dva)
    for loader in cfg.val_dataloader, cfg.test_dataloader:
        loader.dataset.roots, loader.dataset.pipeline[1].scale = ['.'], (160, 96)
    for step in cfg.train_dataloader.dataset.pipeline:
        step.update({key: (160, 96) for key in ('img_scale', 'scale') if key in step})
        step.update({key: (-80, -48) for key in ('border',) if key in step})
    cfg.train_cfg.max_epochs = 1
    cfg.val_evaluator.include_seen = cfg.test_evaluator.include_seen = True
    cfg.dump(tmp_path / 'bytetrack.py')

    work = tmp_path / 'run'
    assert train(two_cameras, work, flags=['--no-pretrained'], config=tmp_path / 'bytetrack.py') == 0
    assert (
        run(
            'test',
            tmp_path / 'bytetrack.py',
            work / 'epoch_1.pth',
            '--data-root',
            two_cameras,
            '--work-dir',
            work,
        )
        == 0
    )
    assert 'HOTA' in capsys.readouterr().out
    assert {path.name for path in (work / 'results').glob('*.txt')} == {'still.txt', 'pan.txt'}


def test_the_stock_runner_trains_a_config_with_weight_averaging(two_cameras, tmp_path):
    cfg = Config.fromfile(TINY)
    cfg.merge_from_dict({'work_dir': str(tmp_path), 'model.reid_head.type': 'GroupSoftmaxReIDHead'})
    cfg.custom_hooks = [dict(type='EMAHook', momentum=0.1, update_buffers=True)]
    for loader in cfg.train_dataloader, cfg.val_dataloader:
        loader.dataset.update(data_root=str(two_cameras), roots=['pan'])
    Runner.from_cfg(cfg).train()
    assert 'ema_state_dict' in read_checkpoint(tmp_path / 'epoch_1.pth')
    assert weights(tmp_path / 'epoch_1.pth')['reid_head.counts'].count_nonzero() == 4


def test_data_without_identities_trains_detection_only(tmp_path, capsys):
    truth = write_scene(tmp_path / 'data' / 'clip', frames=4, size=(160, 96)) / 'gt' / 'gt.txt'
    rows = np.loadtxt(truth, delimiter=',')
    rows[:, 1] = -1
    np.savetxt(truth, rows, '%g', ',')
    assert train(tmp_path / 'data', tmp_path / 'run') == 0
    assert 'only detection is trained' in capsys.readouterr().err
    model = load_model(tmp_path / 'run' / 'epoch_1.pth', 'cpu')
    assert 'embeddings' not in model.decode(model.encode(torch.zeros(1, 3, 96, 160)))


@pytest.mark.parametrize(
    ('option', 'message'),
    [
        ('model.reid_head.max_identities=2', 'max_identities=7'),
        (f'{DATASET}.classes=[pedestrian,traffic light]', "'traffic light'), and the model has"),
        (f'{DATASET}.roots=[MOT20/train]', 'https://motchallenge.net/data/MOT20/'),
        ('max_epochs', 'KEY=VALUE'),
        ('max_epochs=5', 'Did you mean train_cfg.max_epochs?'),
        ('loadfrom=a.pth', 'Did you mean load_from?'),
        ('model.association.score_treshold=0.3', 'score_threshold'),
    ],
)
def test_set_up_faults_name_their_remedy(option, message, scene, tmp_path, capsys):
    assert train(scene, tmp_path, option) == 1
    error = capsys.readouterr().err
    assert message in error
    assert 'Traceback' not in error


def test_a_run_that_diverges_stops_and_saves_no_weights(scene, tmp_path, capsys):
    assert train(scene, tmp_path, 'optim_wrapper.optimizer.lr=1e30') == 1
    assert 'optimizer.lr' in capsys.readouterr().err
    assert list(tmp_path.glob('*.pth')) == []


def test_a_failed_download_is_an_error(two_cameras, tmp_path, capsys, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError('no route')

    monkeypatch.setattr('timm.models._builder.load_state_dict_from_hf', offline)
    options = 'model.backbone.pretrained=timm/test_resnet.r160_in1k', f'{DATASET}.roots=[pan]'
    assert train(two_cameras, tmp_path, *options) == 1
    assert '--no-pretrained' in capsys.readouterr().err
    assert train(two_cameras, tmp_path, *options, flags=['--no-pretrained']) == 0


def test_a_missing_validation_image_is_found_before_the_first_step(tmp_path, capsys):
    for name in 'seen', 'new':
        sequence = write_scene(tmp_path / 'data' / name, frames=4, size=(160, 96))
    (sequence / 'img1' / '000003.jpg').unlink()
    options = f'{DATASET}.roots=[seen]', 'val_dataloader.dataset.roots=[new]'
    places = '--data-root', tmp_path / 'data', '--work-dir', tmp_path / 'run'
    assert run('train', TINY, *places, '--cfg-options', *options) == 1
    assert 'frame 3' in capsys.readouterr().err
    assert not list((tmp_path / 'run').glob('*.pth'))


def test_pictures_of_the_tracks_go_to_the_visualiser(trained, scene, tmp_path):
    options = 'default_hooks.visualization.draw=True', 'default_hooks.visualization.interval=20'
    assert (
        run('test', TINY, trained, '--data-root', scene, '--work-dir', tmp_path, '--cfg-options', *options)
        == 0
    )
    pictures = sorted(tmp_path.glob('*/vis_data/vis_image/*'))
    assert [path.name for path in pictures] == [
        f'test_plaza_0000{frame}_0.png' for frame in ('01', '21', '41')
    ]
    is_painted = (read_image(pictures[1]) != read_image(scene / 'plaza/img1/000021.jpg')).any(axis=2)
    assert 0.01 < is_painted.mean() < 0.5
