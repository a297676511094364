import os
import shutil
import subprocess
import sys

import pytest

from mmlt.apis import runner
from mmlt.apis.config import load_config
from mmlt.apis.demo.scene import write_scene
from tests.conftest import REPO
from tests.forked import launch
from tests.runs import SMALL_BACKBONE, TINY, run, weights


def run_script(script, *words, **env):
    command = [REPO / 'tools' / script, *map(str, words)]
    done = subprocess.run(
        command,
        env=os.environ | {'PYTHON': sys.executable, 'CUDA_VISIBLE_DEVICES': '', **env},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def table(output):
    return output[output.index('HOTA') :]


@pytest.mark.parametrize('ranks', [1, 2])
def test_the_script_trains_the_mot20_config_on_real_frames(ranks, real_data, tmp_path):
    source, sequence = real_data / 'mini/MOT17/train/MOT17-09-SDP', tmp_path / 'MOT20/train/MOT20-01'
    (sequence / 'gt').mkdir(parents=True)
    (sequence / 'img1').mkdir()
    for frame in sorted((source / 'img1').iterdir())[:4]:
        shutil.copy(frame, sequence / 'img1')
    rows = [
        row for row in (source / 'gt/gt.txt').read_text().splitlines() if int(row.split(',')[0]) in (1, 4)
    ]
    (sequence / 'gt/gt.txt').write_text('\n'.join(rows))  # so that some batches have no box

    small = (
        *SMALL_BACKBONE,
        'model.reid_head.max_identities=64',
        'model.input_size=(96,64)',
        'train_cfg.max_epochs=1',
        'train_dataloader.batch_size=1',
    )
    options = (
        '--data-root',
        tmp_path,
        '--work-dir',
        tmp_path / 'run',
        '--no-pretrained',
        '--cfg-options',
        *small,
    )
    command = 'dist_train.sh', REPO / 'configs/fairmot_gs_mot20.py', ranks, *options
    if ranks == 1:  # from a fresh start, as users run it
        run_script(*command)
    else:
        assert launch(*command) == 0
    # With no test/ folder, the last of the four frames is held out, and only that one is scored.
    assert weights(tmp_path / 'run/epoch_1.pth')['reid_head.counts'].sum() == 6
    report = runner.test(load_config('fairmot_gs_mot20', tmp_path, small), tmp_path / 'run', tmp_path / 'run')
    assert report['combined']['TP'] + report['combined']['FN'] == 6


def test_three_ranks_with_two_unequal_videos_score_as_one_process(trained, tmp_path, capfd):
    write_scene(tmp_path / 'data' / 'short', frames=3, size=(160, 96))
    write_scene(tmp_path / 'data' / 'long', frames=60, size=(160, 96))
    options = '--data-root', tmp_path / 'data', '--work-dir'
    assert run('test', TINY, trained, *options, tmp_path / 'one') == 0
    alone = table(capfd.readouterr().out)
    assert launch('dist_test.sh', TINY, trained, 3, *options, tmp_path / 'three') == 0
    assert table(capfd.readouterr().out) == alone


def test_slurm_starts_one_torchrun_on_each_node(tmp_path):
    fakes = {
        'srun': 'echo "$@"; while [ "$1" != bash ]; do shift; done; SLURM_NODEID=1 "$@"',
        'scontrol': 'printf "first\\nsecond\\n"',
        'python': 'echo "$@"',
    }
    for name, body in fakes.items():
        (tmp_path / name).write_text(f'#!/bin/sh\n{body}\n')
        (tmp_path / name).chmod(0o755)
    env = dict(PATH=f'{tmp_path}:{os.environ["PATH"]}', PYTHON=str(tmp_path / 'python'), GPUS='16')
    srun, torchrun = run_script(
        'slurm_train.sh', 'queue', 'job', 'a.py', 'work', '--resume', **env
    ).splitlines()
    assert '--nodes 2 --ntasks-per-node 1 --gres gpu:8' in srun
    assert torchrun == (
        '-m torch.distributed.run --nnodes 2 --node-rank 1 --master-addr first --master-port 29500 '
        '--nproc-per-node 8 -m mmlt train a.py --work-dir work --resume'
    )
