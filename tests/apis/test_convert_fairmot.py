from dataclasses import replace

import numpy as np
import pytest
import torch

from mmlt.apis.inference import Tracker, detect_sequence
from mmlt.core.boxes import iou
from mmlt.core.formats import find_sequences
from tests.conftest import REPO
from tests.runs import run, train, weights


@pytest.fixture(scope='module')
def converted(shared_data, tmp_path_factory):
    path = tmp_path_factory.mktemp('converted') / 'fairmot.pth'
    assert run('convert', shared_data / 'fairmot' / 'dla34_mini.pth', path) == 0
    return path


@pytest.mark.parametrize(('name', 'frame'), [('MOT17-09-SDP', 300), ('PETS09-S2L1', 500)])
def test_boxes_and_embeddings_are_the_official_ones(name, frame, converted, shared_data, real_data):
    (sequence,) = find_sequences(next(real_data.glob(f'mini/*/train/{name}')))
    (found,) = detect_sequence(Tracker(converted), replace(sequence, frames=range(frame - 1, frame)), 0.1)
    with np.load(shared_data / 'fairmot' / 'outputs.npz') as official:
        rows, embeddings = official[f'{name}.detections'], official[f'{name}.embeddings']
    confident = (rows[:, 0] == frame) & (rows[:, 5] > 0.4)
    ours = found[iou(rows[confident, 1:5].astype(float), found.boxes).argmax(1)]
    assert len(ours) >= 3
    np.testing.assert_allclose(ours.boxes, rows[confident, 1:5], atol=2)
    np.testing.assert_allclose(ours.scores, rows[confident, 5], atol=0.02)
    assert (ours.embeddings * embeddings[confident]).sum(1).min() > 0.995


def test_centernets_coco_file_is_a_starting_point(shared_data, scene, tmp_path, capsys):
    official = torch.load(shared_data / 'fairmot' / 'dla34_mini.pth', weights_only=True)['state_dict']
    coco = {f'module.{key}': value for key, value in official.items() if not key.startswith('id.')}
    for branch, channels in ('hm', 80), ('wh', 2):
        coco[f'module.{branch}.2.weight'] = torch.zeros(channels, 256, 1, 1)
        coco[f'module.{branch}.2.bias'] = torch.zeros(channels)
    torch.save({'epoch': 230, 'state_dict': coco}, tmp_path / 'coco.pth')
    assert run('convert', tmp_path / 'coco.pth', tmp_path / 'start.pth') == 0
    assert run('track', tmp_path / 'start.pth', scene, '--out', tmp_path / 'out') == 1
    assert 'lacks weights that fit head.hm' in capsys.readouterr().err

    data = 'train_dataloader.dataset'
    options = (
        f'{data}.roots=[.]',
        f'{data}.split=(0,0.05)',
        'model.input_size=(96,64)',
        'model.reid_head.max_identities=64',
        'train_cfg.max_epochs=1',
        'default_hooks.checkpoint.save_optimizer=False',
    )
    config = REPO / 'configs' / 'fairmot_mot17.py'
    assert train(scene, tmp_path / 'run', f'load_from={tmp_path / "start.pth"}', *options, config=config) == 0
    trained = weights(tmp_path / 'run' / 'epoch_1.pth')['backbone.net.level0.0.weight']
    torch.testing.assert_close(trained, official['base.level0.0.weight'].float(), atol=2e-4, rtol=0)
