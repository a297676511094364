"""Every shipped config builds, takes a step that reaches every parameter, and loads from a checkpoint."""

import re

import pytest
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from mmlt.apis.config import check_datasets, datasets_of, load_config, resolve_auto
from mmlt.apis.prepare import prepare
from mmlt.core.errors import MmltError
from mmlt.core.shipped import shipped_configs, summary_of
from mmlt.engine.checkpoint import describe_model, load_model
from mmlt.registry import DATASETS, HOOKS, MODELS, PARAM_SCHEDULERS
from tests import blocks
from tests.conftest import REPO
from tests.runs import run
from tests.tiny_detectors import saved_detector
from tests.untrained import SMALL

CONFIGS = sorted(path for path in (REPO / 'configs').rglob('*.py') if path.parent.name != '_base_')
OURS = [path for path in CONFIGS if not path.name.startswith('bytetrack')]  # which test_training.py trains
CAMERAS = {'pan': 'moving', 'still': 'stationary'}
MOVING_FRAME, STATIONARY_FRAME = 5, 12 + 5  # Frame 5 of each camera, as an index of the dataset.
stepped = set()
# The published networks are stepped in a small form. The tests of `mmlt convert` run their forward
# pass at full size.
PUBLISHED_BACKBONES = [load_config(f'{name}_mot17').model.backbone.get('name') for name in SMALL]


def test_a_config_in_another_folder_inherits_a_shipped_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'mine.py').write_text(
        "_base_ = ['mmlt::fairmot_gs_mot20.py', 'mmlt::_base_/mini.py']\n"
        '_base_.train_dataloader.dataset.pipeline[1].clip = False\n'
    )
    expected = load_config('fairmot_gs_mot20', options=['train_dataloader.dataset.pipeline.1.clip=False'])
    expected.mini_roots = load_config('fairmot_mini').mini_roots
    assert Config.fromfile('mine.py').to_dict() == expected.to_dict()
    assert run('configs', 'mine.py') == 0
    assert Config.fromstring(capsys.readouterr().out, '.py').to_dict() == expected.to_dict()


def test_the_command_lists_the_configs_and_corrects_a_mistyped_name(capsys):
    assert run('configs') == 0
    assert {line.split()[0].rpartition('/')[2] for line in capsys.readouterr().out.splitlines()} == {
        path.stem for path in CONFIGS
    }
    assert run('configs', 'fairmot_gs_mot2O') == 1
    assert 'Did you mean fairmot_gs_mot20?' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('text', 'encoding', 'message'),
    [
        ("_base_ = 'mmlt::fairmot_light.py'\r\n# café\r\n", 'utf-8-sig', None),
        ("_base_ = 'mmlt::fairmot_light.py'", 'utf-16', 'Save it as UTF-8'),
        ("_base_ = 'fairmot_light.py'", 'utf-8', "write 'mmlt::NAME.py'"),
        ('\nmodel = dict(', 'utf-8', 'line 2'),
    ],
)
def test_a_config_as_users_save_it_is_read_or_its_fault_named(text, encoding, message, tmp_path):
    path = tmp_path / 'mine.py'
    path.write_bytes(text.encode(encoding))
    if message is None:
        assert load_config(path).to_dict() == load_config('fairmot_light').to_dict()
        return
    with pytest.raises(MmltError, match=f'mine.py.*{message}'):
        load_config(path)


def test_the_stock_runner_is_told_what_to_call_for_automatic_settings(scene, tmp_path):
    cfg = load_config('fairmot_custom', scene, [f'work_dir={tmp_path}', 'experiment_name=refused'])
    with pytest.raises(MmltError, match=r'resolve_auto\(cfg\)'):
        Runner.from_cfg(cfg)
    resolve_auto(cfg)
    cfg.experiment_name = 'resolved'
    assert Runner.from_cfg(cfg).model.input_size == (160, 96)


def test_names_are_unique():
    assert len({path.name for path in CONFIGS}) == len(CONFIGS)


@pytest.fixture(scope='module')
def two_cameras(tmp_path_factory):
    """12 frames from each of two cameras. Track 2 ends at frame 3, so SVA continues it into frames 4 to 6."""
    root = tmp_path_factory.mktemp('cameras')
    rows = [*blocks.track(1, range(12), 60, 40, size=(30, 60)), *blocks.track(2, range(4), 100, 20, step=4)]
    for name in CAMERAS:
        blocks.write_blocks(root / name, rows)
    return root


@pytest.mark.parametrize('path', OURS, ids=lambda path: path.stem)
def test_config_takes_a_step(path, two_cameras, run_dir, tmp_path):
    options = ['train_dataloader.dataset.roots=[.]', 'train_dataloader.dataset.split=all']
    cfg = load_config(path, two_cameras, options)
    if cfg.model.type == 'DETRTracker':
        cfg.model.backbone.name = str(saved_detector(run_dir, 'detr'))
    elif cfg.model.backbone.get('name') in PUBLISHED_BACKBONES:
        cfg.merge_from_dict({'model': SMALL[cfg.model.type.lower()]})
    elif path.parent.name == 'ablation' and cfg.model.backbone.name.startswith('mobilenet'):
        cfg.model.backbone.update(name='test_resnet', out_indices=(1, 2))  # fairmot_light steps the real one
    if cfg.model.get('reid_head'):
        cfg.model.reid_head.max_identities = 64
    resolve_auto(cfg)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        settings = cfg.train_dataloader.dataset
        if settings.get('sva'):
            settings.sva = {**settings.sva, **blocks.sva(camera=CAMERAS, revisits=0)}
        if settings.get('dva'):
            settings.dva.update(blocks.dva(camera=CAMERAS))
        prepare(cfg)
        assert_augmented_as_configured(settings)
        for hook in [*cfg.default_hooks.values(), *cfg.get('custom_hooks', [])]:
            HOOKS.build(hook)
        for step in settings.pipeline:
            step.update({'size': 160} if 'size' in step else {})
        dataset = DATASETS.build(dict(settings, input_size=(128, 96)))
        batch = pseudo_collate([dataset[index, 0] for index in (MOVING_FRAME, STATIONARY_FRAME)])
        assert all(len(sample[0].gt_instances) for sample in batch['data_samples'])

        # Configs that differ only in their data have one network, and one step shows as much as many.
        network = repr([cfg.optim_wrapper, {k: v for k, v in cfg.model.items() if k != 'association'}])
        if network not in stepped:
            model = take_a_step(cfg, dataset, batch)
            assert_loads(cfg, model, tmp_path / 'model.pth')
            stepped.add(network)


def assert_augmented_as_configured(settings):
    """The stand-in for DVA paints the background white. Frame 5 has a second box only if SVA pasted it."""
    unwarped = DATASETS.build(dict(settings, pipeline=settings.pipeline[:1], pair_gap=0))
    moving, stationary = unwarped[MOVING_FRAME, 0], unwarped[STATIONARY_FRAME, 0]
    assert moving['img'][0, 0, 0] == (255 if settings.get('dva') else 5)
    assert len(stationary['gt_bboxes']) == (2 if settings.get('sva') else 1)
    assert (len(moving['gt_bboxes']), stationary['img'][0, 0, 0]) == (1, 5)


def take_a_step(cfg, dataset, batch):
    model = MODELS.build(cfg.model)
    if hasattr(model, 'reid_head'):
        model.reid_head.fill(dataset.identity_counts(), dataset.identity_fingerprint())
    optimizer = build_optim_wrapper(model, cfg.optim_wrapper)
    for schedule in cfg.param_scheduler:
        assert PARAM_SCHEDULERS.get(schedule.type)
    with optimizer.optim_context(model):
        loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))
    loss.backward()
    trained = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    assert [name for name, grad in trained.items() if grad is None or not grad.isfinite().all()] == []
    before = torch.nn.utils.parameters_to_vector(p.flatten() for p in model.head.parameters())
    optimizer.step()
    assert not before.equal(torch.nn.utils.parameters_to_vector(p.flatten() for p in model.head.parameters()))
    return model


def assert_loads(cfg, model, path):
    torch.save({'meta': describe_model(cfg.model), 'state_dict': model.state_dict()}, path)
    torch.testing.assert_close(load_model(path, 'cpu').head.state_dict(), model.head.state_dict())
    path.unlink()


def test_every_config_opens_with_a_comment_for_the_index():
    assert [name for name, path in shipped_configs().items() if not summary_of(path)] == []


@pytest.mark.parametrize('page', ['configs.md', 'training.md'])
def test_the_configs_in_the_docs_build_their_training_sets(page, scene, tmp_path):
    (example,) = re.findall(r'```python\n(_base_.*?)```', (REPO / 'docs' / page).read_text(), re.DOTALL)
    (tmp_path / 'mine.py').write_text(example)
    cfg = load_config(tmp_path / 'mine.py', scene)
    next(datasets_of(cfg)).update(roots=['.'], split='all')
    check_datasets(cfg, ['train_dataloader'])
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        assert len(DATASETS.build(cfg.train_dataloader.dataset)) == (96 if 'Repeat' in example else 48)
