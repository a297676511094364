"""Runs mmlt's commands on the pretend GPU, and writes what they did to ``report.json``."""

import io
import json
from contextlib import redirect_stderr

import torch

from mmlt.cli import main
from mmlt.inference.engines.torch.graphs import CudaGraph
from tests.conftest import REPO
from tests.pretend_gpu.cuda import pretend_gpu

CONFIG = f"""
_base_ = {str(REPO / 'tests' / 'tiny.py')!r}
model = dict(
    input_size=(96, 64),
    backbone=dict(out_indices=(1, 2)),
    neck=dict(_delete_=True, type='DLAUp', in_channels=(32, 48)),
    reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=2),
)
train_dataloader = dict(batch_size=2, dataset=dict(split=(0, 0.125)))
val_dataloader = dict(dataset=dict(split=(0.5, 0.55)))
test_dataloader = dict(batch_size=1, dataset=dict(split=(0.6, 1)))
"""


def planted_faults():
    ones = torch.ones(3, device='cuda')
    return {
        'mixed devices': lambda: ones + torch.arange(3),
        'an array of a GPU tensor': ones.numpy,
        'a value read in a graph': lambda: CudaGraph(lambda x: x * x.sum().item(), ones),
        'a mask in a graph': lambda: CudaGraph(lambda x: x[x > 0], ones),
        'an upload in a graph': lambda: CudaGraph(lambda x: x + torch.tensor([1.0], device='cuda'), ones),
    }


def is_refused(fault):
    try:
        fault()
    except (RuntimeError, TypeError):
        return True
    return False


def run_all(data, work):
    config = work / 'config.py'
    config.write_text(CONFIG)
    places = ['--data-root', data, '--work-dir', work / 'run']
    epochs = ['--resume', '--cfg-options']
    commands = {
        'train': ['train', config, *places],
        'resume for one epoch': ['train', config, *places, *epochs, 'train_cfg.max_epochs=2'],
        'resume for two': ['train', config, *places, *epochs, 'train_cfg.max_epochs=4'],
        'test': ['test', config, work / 'run' / 'epoch_4.pth', *places],
        'track 1': ['track', work / 'run' / 'epoch_4.pth', data, '--out', work / 'a', '--frames', '1:1'],
        'track 16': ['track', work / 'run' / 'epoch_4.pth', data, '--out', work / 'a', '--frames', '1:16'],
        'track 40': ['track', work / 'run' / 'epoch_4.pth', data, '--out', work / 'b', '--frames', '1:40'],
    }
    report = {}
    with pretend_gpu() as device:
        for name, words in commands.items():
            device.waits.clear()
            device.replays = 0
            with redirect_stderr(io.StringIO()) as log:
                status = main([str(word) for word in words])
            report[name] = dict(
                status=status, log=log.getvalue(), waits=dict(device.waits), replays=device.replays
            )
        report['unnoticed'] = [name for name, fault in planted_faults().items() if not is_refused(fault)]
    (work / 'report.json').write_text(json.dumps(report))
