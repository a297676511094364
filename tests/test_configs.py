"""Every shipped config builds, takes a step, and gives every parameter a gradient."""

import pytest
import torch
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope

from mmlt.apis.config import load_config, resolve_auto
from mmlt.registry import DATASETS, HOOKS, MODELS, PARAM_SCHEDULERS, TRANSFORMS
from tests.conftest import REPO

CONFIGS = sorted(path for path in (REPO / 'configs').rglob('*.py') if path.parent.name != '_base_')
OURS = [path for path in CONFIGS if not path.name.startswith('bytetrack')]  # which test_training.py trains
stepped = set()


def test_names_are_unique():
    assert len({path.name for path in CONFIGS}) == len(CONFIGS)


@pytest.mark.parametrize('path', OURS, ids=lambda path: path.stem)
def test_config_takes_a_step(path, scene):
    cfg = load_config(path, scene, ['train_dataloader.dataset.roots=[.]'])
    resolve_auto(cfg)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        settings = cfg.train_dataloader.dataset
        for switch in filter(None, (settings.pop('sva', None), settings.pop('dva', None))):
            assert hasattr(TRANSFORMS.build(switch), 'bind')
        for hook in [*cfg.default_hooks.values(), *cfg.get('custom_hooks', [])]:
            HOOKS.build(hook)
        for step in settings.pipeline:
            step.update({'size': 160} if 'size' in step else {})
        dataset = DATASETS.build(dict(settings, input_size=(128, 96)))
        batch = pseudo_collate([dataset[index, 0] for index in (0, 20)])
        assert len(batch['inputs']) == 2

        # Configs that differ only in their data have one network, and one step shows as much as many.
        network = repr([cfg.optim_wrapper, {k: v for k, v in cfg.model.items() if k != 'association'}])
        if network not in stepped:
            take_a_step(cfg, dataset, batch)
            stepped.add(network)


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
    assert [
        name for name, p in model.named_parameters() if p.grad is None or not p.grad.isfinite().all()
    ] == []
    before = torch.nn.utils.parameters_to_vector(p.flatten() for p in model.head.parameters())
    optimizer.step()
    assert not before.equal(torch.nn.utils.parameters_to_vector(p.flatten() for p in model.head.parameters()))
