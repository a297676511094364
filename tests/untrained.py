"""Each of the three trackers in a small form with random weights, for tests of the ways to run them."""

import numpy as np
import pytest
from mmengine.config import Config

from benchmarks.untrained import write_untrained
from mmlt.core.video import read_image
from tests.conftest import REPO

BACKBONE = dict(type='TimmBackbone', name='test_resnet', pretrained=None)
SMALL = {
    'fairmot': dict(
        input_size=(160, 96),
        backbone=dict(BACKBONE, out_indices=(1, 2)),
        neck=dict(in_channels=(32, 48)),
        head=dict(in_channels=32, hidden_channels=16, embed_dim=16),
        reid_head=dict(embed_dim=16),
    ),
    'cstrack': dict(
        input_size=(160, 96),
        backbone=dict(width=4, depths=(1, 1, 1, 1)),
        neck=dict(in_channels=(16, 32, 64), width=16, depth=1),
        head=dict(width=16, embed_dim=16),
        reid_head=dict(embed_dim=16),
    ),
    'ctracker': dict(
        backbone=dict(BACKBONE, out_indices=(3, 4)),
        neck=dict(in_channels=[192, 96], out_channels=8, num_outs=3),
        head=dict(in_channels=8, width=8, depth=1, strides=(16, 32, 64), scales=(12, 24, 48)),
    ),
}
DEVICES = ['cpu', pytest.param('cuda', marks=pytest.mark.gpu)]


def frames_of(scene, count):
    return [read_image(path) for path in sorted(scene.glob('plaza/img1/*'))[:count]]


def small_checkpoint(name, scene, folder):
    config = Config.fromfile(REPO / 'configs' / '_base_' / f'{name}.py')
    config.merge_from_dict({'model': SMALL[name]})
    return write_untrained(folder / f'{name}.pth', config.model, frames_of(scene, 1)[0], boxes=12)


def assert_same_tracks(actual, expected, pixels=0.01):
    assert sum(map(len, expected)) > len(expected)
    assert [tracks.ids.tolist() for tracks in actual] == [tracks.ids.tolist() for tracks in expected]
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got.boxes, wanted.boxes, atol=pixels)
