"""By default, no choice or score rests on frames that shaped the model."""

import json
import shutil

import numpy as np
import pytest

from mmlt.apis import runner
from mmlt.apis.config import load_config, sequences_of
from mmlt.apis.demo.scene import write_scene
from mmlt.apis.hold_out import hold_out
from mmlt.core.outputs import record_of
from mmlt.core.seen import SeenFrames
from mmlt.engine.checkpoint import read_checkpoint
from tests.runs import TINY, run, train

DEFAULTS = 'val_evaluator.include_seen=False', 'test_evaluator.include_seen=False'


def clip(folder, frames=10):
    return write_scene(folder, frames=frames, size=(160, 96))


def boxes_in(sequence, first, last):
    frames = np.loadtxt(sequence / 'gt/gt.txt', delimiter=',')[:, 0]
    return ((frames >= first) & (frames <= last)).sum()


def boxes_scored(report):
    return report['combined']['TP'] + report['combined']['FN']


@pytest.mark.parametrize(
    ('has_test_folder', 'options', 'frames'),
    [
        (True, [], range(10)),
        (False, [], range(8)),
        (False, ['hold_out=0'], range(10)),
        (False, ['train_dataloader.dataset.split=all'], range(10)),
        (False, ['test_dataloader.dataset.roots=[elsewhere]'], range(10)),
    ],
)
def test_a_benchmark_holds_frames_out_only_if_it_has_no_others(has_test_folder, options, frames, tmp_path):
    clip(tmp_path / 'MOT20/train/MOT20-01')
    if has_test_folder:
        shutil.rmtree(clip(tmp_path / 'MOT20/test/MOT20-04') / 'gt')
    cfg = load_config('fairmot_gs_mot20', tmp_path, options)
    hold_out(cfg)
    assert sequences_of(cfg.train_dataloader.dataset)[0].frames == frames
    assert (cfg.default_hooks.checkpoint.save_best is None) == (len(frames) < 10)


def test_the_config_for_users_data_trains_selects_and_tests_on_different_frames(scene):
    cfg = load_config('fairmot_custom', scene)
    loaders = cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader
    assert [frame for loader in loaders for frame in sequences_of(loader.dataset)[0].frames] == list(
        range(48)
    )


def test_training_frames_choose_nothing_and_are_remembered_through_fine_tuning(tmp_path, capsys):
    first, second = clip(tmp_path / 'a/MOT16-02', 4), clip(tmp_path / 'b/yard', 4)
    places = '--data-root', first.parent, '--work-dir', tmp_path / 'first'
    assert run('train', TINY, *places, '--cfg-options', *DEFAULTS) == 0
    assert [path.name for path in (tmp_path / 'first').glob('*.pth')] == ['epoch_1.pth']
    assert train(second.parent, tmp_path / 'second', f'load_from={tmp_path / "first"}') == 0
    capsys.readouterr()

    first.rename(first.with_name('MOT17-02-SDP'))
    command = 'test', TINY, tmp_path / 'second', *places, '--cfg-options', *DEFAULTS
    assert run(*command) == 0
    output = capsys.readouterr()
    assert 'HOTA' not in output.out
    assert 'MOT17-02-SDP: these are all training frames' in output.err
    assert run(*command, '--include-seen') == 0
    assert 'HOTA' in capsys.readouterr().out

    details = record_of(tmp_path / 'first/results/MOT17-02-SDP.txt').details
    assert 'epoch_1.pth' in json.dumps(details['model'])
    assert details['settings']['score_threshold'] == 0.35


def test_frames_that_chose_the_best_epoch_do_not_score_it(tmp_path):
    sequence = clip(tmp_path / 'data/gate')
    options = (
        *DEFAULTS,
        'train_dataloader.dataset.split=(0,0.6)',
        'train_cfg.max_epochs=2',
        'train_cfg.val_interval=1',
    )
    cfg = load_config(TINY, sequence.parent, [*options, 'val_dataloader.dataset.split=(0,0.8)'])
    last = runner.train(cfg, tmp_path / 'run')
    (best,) = last.parent.glob('best_*.pth')
    assert SeenFrames.from_meta(read_checkpoint(best)['meta']).spans == (
        ('trained', 'gate', 0, 6),
        ('selected', 'gate', 6, 8),
    )
    assert boxes_scored(runner.test(cfg, best, tmp_path / 'test')) == boxes_in(sequence, 9, 10)
    assert boxes_scored(runner.test(cfg, last.parent, tmp_path / 'test')) == boxes_in(sequence, 7, 10)
