import pytest
import torch
from mmengine.config import Config

from mmlt.apis.config import load_config
from mmlt.apis.demo.scene import write_scene
from mmlt.apis.starting_point import drop_pretrained, follow_checkpoint, unfreeze_random_weights
from mmlt.engine.checkpoint import differences, read_checkpoint
from tests.runs import run, train

#: What mmlt 0.1 stored of its fairmot_light.
FIRST_LIGHT = dict(
    type='FairMOT',
    classes=('pedestrian',),
    input_size=(384, 224),
    backbone=dict(type='TimmBackbone', name='resnet18', pretrained='timm/resnet18.a1_in1k'),
    neck=dict(type='TopDownNeck', in_channels=(64, 128, 256, 512)),
    head=dict(type='IoUCenterHead', in_channels=64, hidden_channels=64, embed_dim=128, heatmap_bias=-4.6),
    reid_head=dict(type='SoftmaxReIDHead', embed_dim=128),
    association=dict(type='fusion', score_threshold=0.45),
)


@pytest.mark.parametrize(
    'name, changes',
    [
        ('fairmot_light', {}),
        ('fairmot_recommended_mini', dict(input_size=(1088, 608))),
        ('ablation/fairmot_paper_light', dict(head=FIRST_LIGHT['head'] | dict(type='CenterHead'))),
    ],
)
def test_todays_configs_describe_the_first_releases_models(name, changes):
    cfg, stored = load_config(name), FIRST_LIGHT | changes
    follow_checkpoint(cfg, dict(model=stored, trained_on={}))
    assert differences(stored, cfg.model) == {}
    assert cfg.model.reid_head.get('max_identities', 16384) == 16384
    assert (cfg.model.backbone.frozen_stages, cfg.model.suppression) == (0, None)
    assert cfg.train_dataloader.dataset.pipeline[1].get('crop') is None


def test_the_first_recipe_leaves_the_users_own_settings_alone():
    options = 'model.input_size=(768,448)', 'train_dataloader.dataset.pipeline.1.scale=(0.9,1.1)'
    cfg = load_config('fairmot_light', options=options)
    follow_checkpoint(cfg, dict(model=FIRST_LIGHT, trained_on={}))
    assert cfg.model.input_size == (768, 448)
    assert cfg.train_dataloader.dataset.pipeline[1].scale == (0.9, 1.1)


def test_a_later_model_with_the_first_recipes_head_is_not_taken_for_it():
    cfg = load_config('fairmot_light')
    follow_checkpoint(cfg, dict(model=FIRST_LIGHT, keeps_counts=False))
    assert cfg.model.head.type == 'GaussianCenterHead'


def test_a_first_release_run_of_fairmot_custom_resumes_twice_on_its_own_frames_and_tests(tmp_path):
    data = write_scene(tmp_path / 'data' / 'clip', frames=16, size=(96, 64)).parent
    first = (
        'model.backbone.name=test_resnet',
        'model.backbone.pretrained=None',
        'model.head.type=IoUCenterHead',
        'model.appearance_head=None',
        'train_dataloader.dataset.split=(0,0.8)',
    )
    work, quick = tmp_path / 'run', 'train_dataloader.num_workers=0'
    assert train(data, work, quick, *first, 'train_cfg.max_epochs=1', config='fairmot_custom') == 0
    checkpoint = read_checkpoint(work)
    meta = checkpoint['meta']
    frames = meta.pop('seen_frames')
    meta['trained_on'] = {name: (start, stop) for _, name, start, stop in frames}
    del meta['keeps_counts']
    torch.save(checkpoint, work / 'epoch_1.pth')

    for epochs in 2, 3:
        longer = f'train_cfg.max_epochs={epochs}'
        assert train(data, work, quick, longer, flags=['--resume'], config='fairmot_custom') == 0
        resumed = read_checkpoint(work)['meta']
        assert (resumed['iter'], resumed['seen_frames']) == (epochs * meta['iter'], frames)
    places = '--data-root', data, '--work-dir', work
    assert run('test', 'fairmot_custom', work, *places, '--cfg-options', 'test_dataloader.num_workers=0') == 0


@pytest.mark.parametrize(
    'backbone, expected',
    [
        (dict(type='TimmBackbone', frozen_stages=1), dict(frozen_stages=0)),
        (dict(type='TransformersDetector'), dict(pretrained=None, frozen=False)),
        (dict(type='mmdet.ResNet', pretrained=None, frozen_stages=-1), {}),  # for which 0 freezes the stem
    ],
)
def test_random_weights_are_never_frozen(backbone, expected):
    cfg = Config(dict(model=dict(backbone=backbone)))
    drop_pretrained(cfg)
    unfreeze_random_weights(cfg)
    assert cfg.model.backbone == backbone | expected
