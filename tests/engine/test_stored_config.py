"""No text in a checkpoint reaches an import or a call."""

import sys

import pytest
import torch
from mmcv.cnn import ConvModule

from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import build_model, describe_model, load_model, read_checkpoint
from mmlt.models.necks import TopDownNeck
from mmlt.registry import MODELS

PADDED = dict(type='ConvModule', in_channels=1, out_channels=1, kernel_size=1, padding='ran')
FPN = dict(type='mmdet.FPN', in_channels=[8] * 4, out_channels=32, num_outs=4)


class PaddedNeck(TopDownNeck):
    """A user's part that hands its text to mmcv, as an innocent one may."""

    def __init__(self, padding_mode='zeros', padding=0, **kwargs):
        super().__init__(**kwargs)
        ConvModule(1, 1, 1, padding=padding, padding_mode=padding_mode)


@pytest.fixture
def load_with(trained, tmp_path, monkeypatch):
    """Loads the checkpoint with other settings, in a folder where any import or call leaves ``ran``."""
    (tmp_path / 'planted.py').write_text("import os\nos.mkdir('ran')\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(MODELS.module_dict, 'PaddedNeck', PaddedNeck)

    def load(path, value):
        checkpoint = read_checkpoint(trained)
        *parents, key = path.split('.')
        settings = checkpoint['meta']['model']
        for parent in parents:
            settings = settings[parent]
        settings[key] = {**settings[key], **value} if 'PaddedNeck' in str(value)[:99] else value
        torch.save(checkpoint, 'changed.pth')
        return load_model('changed.pth', 'cpu')

    yield load
    assert not (tmp_path / 'ran').exists()
    assert 'planted' not in sys.modules


@pytest.mark.parametrize(
    ('path', 'value'),
    [
        ('reid_head.loss', dict(PADDED, padding_mode='os.mkdir')),
        ('reid_head.loss', dict(type='os.mkdir', path='ran')),
        ('neck', dict(PADDED, padding_mode='os.mkdir')),
        ('neck', dict(type='os.mkdir', path='ran')),
        ('neck', dict(type='planted')),
        ('neck', dict(type='PaddedNeck', padding_mode='os.mkdir', padding='ran')),
        ('neck', dict(type='PaddedNeck', padding_mode='planted')),
        ('neck', dict(type='PaddedNeck', padding_mode='planted.Layer')),
        ('neck', dict(FPN, norm_cfg=dict(type='planted'))),
        ('neck', dict(FPN, act_cfg=dict(type='os.mkdir', path='ran'))),
        ('neck', dict(FPN, conv_cfg=dict(PADDED, padding_mode='os.mkdir'))),
        ('neck', dict(FPN, add_extra_convs='planted')),
        ('neck._scope_', 'planted'),
        ('_scope_', 'planted'),
        ('type', 'planted.Tracker'),
        ('type', 'TopDownNeck'),
        ('type', ['FairMOT']),
        ('backbone', dict(type='mmdet.ByteTracker', motion=dict(type='planted'))),
        ('backbone.name', 'hf-hub:planted/model'),
        ('backbone.name', 'local-dir:.'),
        ('association', dict(type='planted.Associator')),
        ('association', dict(type='mmdet.ByteTracker', motion=dict(type='planted'))),
        ('data_preprocessor', dict(type='mmdet.DetDataPreprocessor', batch_augments=[dict(type='planted')])),
        ('classes', torch.ones(3)),
    ],
)
def test_a_name_that_reaches_for_code_is_refused(load_with, path, value):
    with pytest.raises(MmltError):
        load_with(path, value)


@pytest.mark.parametrize(
    ('path', 'value'),
    [
        ('init_cfg', dict(type='planted.Initialiser')),
        ('backbone.pretrained', 'planted/weights'),
        ('reid_head.loss', dict(type='LossOfAModuleThatIsNotHere')),
        ('reid_head.max_identities', 2**24),
        ('neck', dict(type='PaddedNeck', padding_mode='reflect')),
    ],
)
def test_what_only_training_needs_is_not_built_and_a_user_s_part_is(load_with, trained, path, value):
    model = load_with(path, value)
    assert model.reid_head is None
    torch.testing.assert_close(model.state_dict(), load_model(trained, 'cpu').state_dict())


def test_an_unknown_part_names_the_option_that_brings_it_in(load_with):
    with pytest.raises(MmltError, match=r"'MyNeck'.*--import MODULE"):
        load_with('neck.type', 'MyNeck')


def doubling(depth):
    """A list that a pickle holds in a few bytes, and that has 2**depth items to whoever walks it."""
    return [doubling(depth - 1)] * 2 if depth else 0


@pytest.mark.parametrize(
    ('path', 'value'),
    [
        ('neck.out_channels', 20_000),
        ('backbone', dict(type='CSPBackbone', width=2, depths=(10**7, 1, 1, 1))),
        ('head.max_detections', 10**12),
        ('input_size', (10**6, 10**6)),
        pytest.param('classes', [[0] * 1000] * 1000, id='wide'),
        pytest.param('classes', doubling(17), id='deep'),
    ],
)
def test_absurd_sizes_are_refused(load_with, path, value, monkeypatch):
    monkeypatch.setattr('mmlt.engine.stored_config.MAX_TENSORS', 1000)
    with pytest.raises(MmltError, match=r'far larger|above the limit'):
        load_with(path, value)


def test_mmdet_s_networks_still_load(trained, tmp_path):
    config = read_checkpoint(trained)['meta']['model']
    config['backbone'] = dict(type='mmdet.ResNet', depth=18, base_channels=8, style='pytorch')
    config['neck'] = dict(FPN, in_channels=[8, 16, 32, 64], norm_cfg=dict(type='GN', num_groups=2))
    model = build_model(config)
    torch.save({'meta': describe_model(config), 'state_dict': model.state_dict()}, tmp_path / 'mmdet.pth')
    torch.testing.assert_close(
        load_model(tmp_path / 'mmdet.pth', 'cpu').neck.state_dict(), model.neck.state_dict()
    )
