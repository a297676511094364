import shutil
from pathlib import Path

import pytest
import timm
import torch

from mmlt.apis.demo.scene import write_scene
from mmlt.core.work_folder import training_in
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.evaluation import MOTMetric
from tests.runs import GS, TINY, derived, run, snapshot, train, weights

FEW_FRAMES = 'test_dataloader.dataset.split=(0,0.25)'
TWO_EPOCHS = GS, 'model.reid_head.others=True', 'train_cfg.max_epochs=2'


@pytest.fixture
def clip(tmp_path):
    return write_scene(tmp_path / 'data' / 'clip', frames=8, size=(160, 96)).parent


def test_a_run_killed_while_saving_resumes_to_the_unbroken_result(clip, tmp_path, monkeypatch):
    assert train(clip, tmp_path / 'straight', *TWO_EPOCHS) == 0
    write = Path.write_bytes

    def die_in_second_save(path, data):
        if (path.parent / 'epoch_1.pth').exists():
            write(path, data[:1000])
            raise KeyboardInterrupt
        write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, 'write_bytes', die_in_second_save)
        assert train(clip, tmp_path / 'broken', *TWO_EPOCHS) == 130
    assert not (tmp_path / 'broken' / 'epoch_2.pth').exists()
    (tmp_path / 'broken').rename(tmp_path / 'moved')
    assert (
        train(clip, tmp_path / 'moved', *TWO_EPOCHS, 'train_dataloader.num_workers=1', flags=['--resume'])
        == 0
    )

    straight, resumed = (weights(tmp_path / name / 'epoch_2.pth') for name in ('straight', 'moved'))
    assert {'log_variances', 'reid_head.others.weight', 'reid_head.counts'} <= resumed.keys()
    torch.testing.assert_close(resumed, straight, rtol=0, atol=0)


def test_resuming_on_changed_data_is_refused(clip, tmp_path, capsys):
    assert train(clip, tmp_path / 'run') == 0
    write_scene(clip / 'another', frames=8, size=(160, 96))
    assert train(clip, tmp_path / 'run', 'train_cfg.max_epochs=2', flags=['--resume']) == 1
    assert 'cannot be resumed' in capsys.readouterr().err


def test_a_checkpoint_tracks_alone_and_fine_tuning_resets_only_the_classifier(clip, scene, tmp_path, capsys):
    assert train(clip, tmp_path / 'first', GS) == 0
    first = tmp_path / 'first' / 'epoch_1.pth'
    shutil.rmtree(clip)
    assert run('track', first, scene, '--out', tmp_path / 'tracks') == 0
    assert (tmp_path / 'tracks' / 'plaza.txt').exists()

    frozen = 'optim_wrapper.optimizer.lr=0', 'randomness.seed=1', 'train_dataloader.dataset.split=first-half'
    assert train(scene, tmp_path / 'second', GS, f'load_from={first}', *frozen) == 0
    assert 'the classifier is reset' in capsys.readouterr().err
    before, after = weights(first), weights(tmp_path / 'second' / 'epoch_1.pth')
    learnt = [key for key in before if 'running' not in key and 'batches' not in key]
    assert {key.split('.')[0] for key in learnt if not before[key].equal(after[key])} == {'reid_head'}
    assert after['reid_head.counts'].count_nonzero() > before['reid_head.counts'].count_nonzero()


def test_a_new_run_sets_earlier_checkpoints_aside(clip, tmp_path):
    assert train(clip, tmp_path / 'run') == 0
    earlier = (tmp_path / 'run' / 'epoch_1.pth').read_bytes()
    assert train(clip, tmp_path / 'run', 'randomness.seed=1') == 0
    assert [path.read_bytes() for path in (tmp_path / 'run').glob('before_*/epoch_1.pth')] == [earlier]


def test_testing_into_the_work_folder_changes_nothing_there(trained, scene, tmp_path, capsys):
    work = shutil.copytree(trained.parent, tmp_path / 'work')
    before = snapshot(work)
    (best,) = work.glob('best_mot_HOTA_*.pth')
    assert run('test', TINY, best, '--data-root', scene, '--work-dir', work) == 0
    assert before.items() <= snapshot(work).items()
    combined = next(line for line in capsys.readouterr().out.splitlines() if line.startswith('combined'))
    assert float(combined.split()[1]) > 50


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def damage(kind, trained, path):
    checkpoint = read_checkpoint(trained)
    if kind == 'headless':
        checkpoint['state_dict'] = {k: v for k, v in checkpoint['state_dict'].items() if 'head.hm' not in k}
    elif kind == 'code':
        checkpoint['meta']['extra'] = Payload(path.with_name('ran'))
    elif kind == 'newer':
        checkpoint['meta']['mmlt_format'] = 99
    torch.save(checkpoint, path)
    if kind == 'hole':
        data = path.read_bytes()
        middle = len(data) // 2
        path.write_bytes(data[:middle] + bytes(4096) + data[middle + 4096 :])
    if kind == 'cut':
        path.write_bytes(path.read_bytes()[:50_000])


@pytest.mark.parametrize('command', ['track', 'test'])
@pytest.mark.parametrize(
    ('kind', 'message'),
    [
        ('headless', 'head.hm'),
        ('cut', 'cut short'),
        ('hole', 'checksums'),
        ('code', 'run code'),
        ('newer', 'Upgrade'),
    ],
)
def test_bad_checkpoints_are_named(command, kind, message, trained, scene, tmp_path, capsys):
    bad = tmp_path / 'bad.pth'
    damage(kind, trained, bad)
    track = 'track', bad, scene, '--out', tmp_path / 'out'
    test = 'test', TINY, bad, '--data-root', scene, '--work-dir', tmp_path / 'out'
    assert run(*(track if command == 'track' else test)) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / 'ran').exists()


def learning_rate(path):
    return read_checkpoint(path)['optimizer']['param_groups'][0]['lr']


def test_a_finished_run_can_be_extended_to_the_longer_runs_result(clip, tmp_path):
    # The drop comes after the first run's end.
    steps = tmp_path / 'steps.py'
    steps.write_text(
        f"_base_ = {str(TINY)!r}\nparam_scheduler = [dict(type='MultiStepLR', milestones=[2])]\n"
    )
    for name, lengths in dict(straight=[3], extended=[1, 3]).items():
        for epochs in lengths:
            assert (
                train(
                    clip, tmp_path / name, f'train_cfg.max_epochs={epochs}', flags=['--resume'], config=steps
                )
                == 0
            )
    straight, extended = (tmp_path / name / 'epoch_3.pth' for name in ('straight', 'extended'))
    assert learning_rate(extended) == pytest.approx(5e-4)
    torch.testing.assert_close(weights(extended), weights(straight), rtol=0, atol=0)


def test_a_resume_keeps_half_accumulated_gradients(clip, tmp_path):
    options = *TWO_EPOCHS, 'optim_wrapper.accumulative_counts=3'  # an epoch has 2 steps
    assert train(clip, tmp_path, *options) == 0
    straight = weights(tmp_path / 'epoch_2.pth')
    (tmp_path / 'epoch_2.pth').unlink()
    assert train(clip, tmp_path, *options, flags=['--resume']) == 0
    torch.testing.assert_close(weights(tmp_path / 'epoch_2.pth'), straight, rtol=0, atol=0)


@pytest.mark.parametrize(
    ('option', 'status', 'message'),
    [
        ('model.head.type=CenterHead', 1, 'another network, with model.head.type=GaussianCenterHead'),
        ('model.input_size=(128,96)', 0, 'trained with model.input_size=(160, 96)'),
        ('model.head.max_detections=40', 0, 'plaza include training frames'),
    ],
)
def test_testing_notices_what_differs_from_training(
    option, status, message, trained, scene, tmp_path, capsys
):
    places = '--data-root', scene, '--work-dir', tmp_path
    assert run('test', TINY, trained, *places, '--cfg-options', FEW_FRAMES, option) == status
    assert message in capsys.readouterr().err


def test_another_classifier_size_at_test_time_changes_no_track(trained, scene, tmp_path):
    for rows in 128, 64:
        options = (
            '--work-dir',
            tmp_path / str(rows),
            '--cfg-options',
            FEW_FRAMES,
            f'model.reid_head.max_identities={rows}',
        )
        assert run('test', TINY, trained, '--data-root', scene, *options) == 0
    assert len({path.read_text() for path in tmp_path.glob('*/results/plaza.txt')}) == 1


def test_a_users_config_in_the_work_folder_is_spared(clip, tmp_path):
    (tmp_path / TINY.name).write_text('# mine')
    assert train(clip, tmp_path) == 0
    assert (tmp_path / TINY.name).read_text() == '# mine'


@pytest.mark.parametrize(
    ('schedule', 'rate'),
    [
        (dict(type='MultiStepLR', milestones=[1], gamma=0.5), 5e-5),
        (dict(type='ReduceOnPlateauLR', monitor='loss'), 1e-4),
    ],
)
def test_a_resume_takes_a_new_learning_rate_and_batch_size(schedule, rate, clip, tmp_path):
    config = derived(tmp_path, param_scheduler=[schedule], custom_hooks=[dict(type='TrainingPlateauHook')])
    assert train(clip, tmp_path / 'run', config=config) == 0
    changes = 'optim_wrapper.optimizer.lr=1e-4', 'optim_wrapper.optimizer.weight_decay=0.5'
    longer = 'train_cfg.max_epochs=2', 'train_dataloader.batch_size=8'
    assert train(clip, tmp_path / 'run', *changes, *longer, flags=['--resume'], config=config) == 0
    optimizer = read_checkpoint(tmp_path / 'run/epoch_2.pth')['optimizer']
    assert optimizer['param_groups'][0]['lr'] == pytest.approx(rate)
    assert optimizer['param_groups'][0]['weight_decay'] == 0.5
    assert optimizer['state'][0]['step'] == 3


def test_a_resume_with_another_optimiser_is_refused(trained, scene, tmp_path, capsys):
    assert train(scene, tmp_path, 'optim_wrapper.optimizer.type=SGD', flags=['--resume', trained]) == 1
    assert 'another optimiser' in capsys.readouterr().err


def test_resuming_a_named_file_deletes_nothing_that_it_names(clip, tmp_path):
    assert train(clip, tmp_path / 'run') == 0
    precious = tmp_path / 'precious.txt'
    precious.write_text('mine')
    checkpoint = read_checkpoint(tmp_path / 'run')
    checkpoint['meta']['config'] = f'import os; os.remove({str(precious)!r})'
    checkpoint['message_hub']['runtime_info'] |= {
        'best_ckpt_mot/HOTA': str(precious),
        'keep_ckpt_ids': [1, 5],
    }
    torch.save(checkpoint, tmp_path / 'shared.pth')
    earlier = (tmp_path / 'run/epoch_1.pth').read_bytes()

    options = 'train_cfg.max_epochs=2', 'default_hooks.checkpoint.save_best=[mot/HOTA,mot/MOTA]'
    places = '--data-root', clip, '--work-dir', tmp_path / 'run'
    assert run('train', TINY, *places, '--resume', tmp_path / 'shared.pth', '--cfg-options', *options) == 0
    assert precious.read_text() == 'mine'
    assert [path.name for path in (tmp_path / 'run').glob('epoch_*')] == ['epoch_2.pth']
    assert [path.read_bytes() for path in (tmp_path / 'run').glob('before_*/epoch_1.pth')] == [earlier]


def test_a_run_killed_in_its_only_validation_is_validated_and_tidied_on_resuming(clip, tmp_path, monkeypatch):
    command = 'train', TINY, '--data-root', clip, '--work-dir', tmp_path / 'run'

    def die(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(MOTMetric, 'process', die)
        assert run(*command) == 130
    leftover = tmp_path / 'run' / '.partial-0123.pth'
    leftover.touch()
    assert run(*command, '--resume') == 0
    assert {path.name for path in leftover.parent.glob('*.pth')} == {
        'epoch_1.pth',
        'best_mot_HOTA_epoch_1.pth',
    }


def test_a_second_run_in_a_work_folder_is_refused(clip, tmp_path, capsys):
    with training_in(tmp_path / 'run'):
        assert train(clip, tmp_path / 'run', 'randomness.seed=1') == 1
    assert 'Another run is training' in capsys.readouterr().err
    assert not list((tmp_path / 'run').glob('[!.]*'))


def test_a_model_without_the_appearance_head_resumes_and_tests_under_a_config_with_one(clip, tmp_path):
    assert train(clip, tmp_path / 'run', 'model.appearance_head=None') == 0
    config = derived(tmp_path, model=dict(appearance_head=dict(type='AppearanceHead')))
    assert train(clip, tmp_path / 'run', 'train_cfg.max_epochs=2', flags=['--resume'], config=config) == 0
    assert not any(key.startswith('appearance_head') for key in weights(tmp_path / 'run'))
    assert run('test', config, tmp_path / 'run', '--data-root', clip, '--work-dir', tmp_path / 'run') == 0


def test_fine_tuning_another_backbone_names_the_option_that_fits(trained, clip, tmp_path, capsys):
    assert train(clip, tmp_path, f'load_from={trained}', 'model.backbone.name=test_efficientnet') == 1
    assert '--cfg-options model.backbone.name=test_resnet' in capsys.readouterr().err


def test_only_pretrained_stages_are_frozen_also_after_a_resume(clip, tmp_path):
    stem, file = 'backbone.net.conv1.0.weight', tmp_path / 'imagenet.pth'
    torch.save(timm.create_model('test_resnet').state_dict(), file)
    for name, pretrained in {'random': None, 'pretrained': file}.items():
        options = f'model.backbone.pretrained={pretrained}', 'train_cfg.max_epochs=2'
        assert train(clip, tmp_path / name, options[0]) == 0
        assert train(clip, tmp_path / name, *options, flags=['--resume']) == 0
        before, after = (weights(tmp_path / name / f'epoch_{epoch}.pth')[stem] for epoch in (1, 2))
        assert after.equal(before) == (name == 'pretrained')
