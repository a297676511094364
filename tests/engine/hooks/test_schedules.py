from types import SimpleNamespace

import pytest
import torch
from mmengine.hooks import ParamSchedulerHook
from mmengine.optim import ReduceOnPlateauLR, build_optim_wrapper

from mmlt.apis.runner import train
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.engine.hooks import TrainingPlateauHook, WarmupHook
from tests.anchor_trackers import narrow_config


def runner(epoch_length):
    model = torch.nn.Linear(1, 1)
    settings = dict(
        optimizer=dict(type='SGD', lr=0.005, momentum=0.95, weight_decay=5e-4),
        paramwise_cfg=dict(bias_decay_mult=0),
    )
    wrapper = build_optim_wrapper(model, settings)
    return SimpleNamespace(model=model, optim_wrapper=wrapper, train_dataloader=range(epoch_length))


@pytest.mark.parametrize(
    ('epoch_length', 'step', 'expected'),
    [
        (10, 0, [0, 0.1, 0.9]),
        (10, 500, [0.0025, 0.0525, 0.925]),
        (10, 1000, [0.005, 0.005, 0.95]),
        (1000, 1500, [0.0025, 0.0525, 0.925]),
    ],
)
def test_warm_up(epoch_length, step, expected):
    run, hook = runner(epoch_length), WarmupHook()
    run.iter = step
    weight, bias = run.optim_wrapper.optimizer.param_groups
    hook.before_train_iter(run, 0)
    assert [weight['lr'], bias['lr'], weight['momentum']] == pytest.approx(expected)
    hook.after_train_iter(run, 0)
    assert [weight['lr'], bias['lr'], weight['momentum']] == [0.005, 0.005, 0.95]


def test_the_rate_drops_after_four_epochs_without_a_lower_mean_loss():
    run, hook, rates = runner(2), TrainingPlateauHook(), []
    run.param_schedulers = [ReduceOnPlateauLR(run.optim_wrapper, patience=3)]
    for losses in [(3, 3), (1, 3), (4, 0.5), (2, 2), (0.1, 5), (2, 2), (2, 2)]:
        hook.before_train_epoch(run)
        for loss in losses:
            hook.after_train_iter(run, 0, outputs={'loss': torch.tensor(loss)})
        hook.after_train_epoch(run)
        ParamSchedulerHook().after_val_epoch(run, {'mot/HOTA': 50})
        rates.append(run.optim_wrapper.get_lr()['lr'][0])
    assert rates == pytest.approx([0.005] * 5 + [0.0005] * 2)


@pytest.mark.parametrize(
    ('name', 'option'),
    [
        ('cstrack_mini', 'model.reid_head.type=GroupSoftmaxReIDHead'),
        ('ctracker_mini', 'train_dataloader.dataset.pipeline.1.size=96'),
    ],
)
def test_a_published_schedule_trains_validates_and_resumes_exactly(name, option, scene, tmp_path):
    def run(folder, epochs):
        options = [option, 'model.input_size=(96,64)', f'train_cfg.max_epochs={epochs}']
        for loader in 'train_dataloader', 'val_dataloader':
            options += [
                f'{loader}.num_workers=0',
                f'{loader}.dataset.roots=plaza',
                f'{loader}.dataset.split=(0,0.34)',
            ]
        return read_checkpoint(
            train(narrow_config(name, *options, data_root=scene), tmp_path / folder, resume=True)
        )

    straight, halfway, resumed = run('straight', 2), run('broken', 1), run('broken', 2)
    torch.testing.assert_close(resumed['state_dict'], straight['state_dict'], atol=0, rtol=0)
    assert any(not value.equal(halfway['state_dict'][key]) for key, value in resumed['state_dict'].items())
    assert ('ema_state_dict' in resumed) == (name == 'cstrack_mini')
