"""Devices, ranks and mmdet's flags."""

import os
import pkgutil

import mmcv
import pytest
import torch

from mmlt.apis.config import load_config
from mmlt.apis.machine import fit_accumulation
from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import read_checkpoint
from mmlt.registry.versions import check_mmcv
from tests.runs import TINY, run, train

BRIEFLY = 'train_dataloader.dataset.split=(0,0.1)'


@pytest.mark.parametrize(('ranks', 'batches'), [(1, 8), (2, 4), (8, 1), (16, 1)])
def test_cstrack_keeps_its_updates_on_any_number_of_gpus(ranks, batches):
    cfg = load_config('cstrack_mot17')
    fit_accumulation(cfg, ranks)
    averaging = cfg.custom_hooks[1]
    assert cfg.optim_wrapper.accumulative_counts == averaging.interval == averaging.gamma / 2000 == batches
    # Only updates of more than the published 64 images scale the rate.
    assert 8 * ranks / cfg.auto_scale_lr.base_batch_size == max(ranks / 8, 1)


def test_mmdet_s_flags_work_and_the_device_is_named(scene, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(torch.cpu, '_is_avx512_bf16_supported', lambda: True)
    options = BRIEFLY, 'optim_wrapper.type=OptimWrapper', 'model.input_size=(64,32)'
    assert train(scene, tmp_path, *options, flags=['--amp', '--auto-scale-lr']) == 0
    assert 'Training on the CPU, bfloat16.' in capsys.readouterr().err
    rate = read_checkpoint(tmp_path)['optimizer']['param_groups'][0]['initial_lr']
    assert rate == pytest.approx(5e-3 * 4 / 12)


def test_a_test_takes_no_resume(trained):
    with pytest.raises(SystemExit):
        run('test', TINY, trained, '--resume')


def test_a_mac_with_python_3_14_trains_on_its_cpu(scene, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '')
    monkeypatch.delattr(pkgutil, 'find_loader', raising=False)
    assert run('train', TINY, '--data-root', scene, '--work-dir', tmp_path, '--cfg-options', BRIEFLY) == 0
    assert 'Training on the CPU' in capsys.readouterr().err


def test_an_mmcv_that_mmdet_refuses_names_the_repair(monkeypatch):
    monkeypatch.setattr(mmcv, '__version__', '2.2.0')
    with pytest.raises(MmltError, match=r'pip install mmcv-lite==2\.1\.0'):
        check_mmcv()


def test_slurm_s_tasks_know_their_ranks_when_they_make_the_assets(scene, tmp_path, monkeypatch):
    shares = []

    def prepare(cfg):
        shares.append((os.environ['RANK'], os.environ['WORLD_SIZE']))
        raise KeyboardInterrupt

    monkeypatch.setattr('mmlt.apis.runner.prepare', prepare)
    monkeypatch.setattr(
        os, 'environ', os.environ | dict(SLURM_PROCID='2', SLURM_NTASKS='4', SLURM_LOCALID='0')
    )
    assert train(scene, tmp_path, flags=['--launcher', 'slurm']) == 130
    assert shares == [('2', '4')]
