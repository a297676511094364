import os
import warnings

import pytest
import torch

from mmlt.apis import runner
from mmlt.core.errors import MmltError
from mmlt.ops.device import choose_device, describe_device
from tests.runs import train


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A machine whose driver lists a GPU that torch does not see."""
    (tmp_path / 'nvidia-smi').write_text('#!/bin/sh\necho "NVIDIA A100, 535.104.05"\n')
    (tmp_path / 'nvidia-smi').chmod(0o755)
    monkeypatch.setenv('PATH', f'{tmp_path}{os.pathsep}{os.environ["PATH"]}')
    monkeypatch.delenv('CUDA_VISIBLE_DEVICES')
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: warnings.warn('old driver', stacklevel=1))


def pretend_cards(monkeypatch, capability, builds, count=1):
    answers = dict(is_available=True, device_count=count, get_device_capability=capability)
    for name, answer in dict(answers, get_arch_list=builds, get_device_name='Some GPU').items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.mark.parametrize(('cuda', 'remedy'), [('13.0', 'Update the driver'), (None, 'Install a CUDA build')])
def test_a_gpu_that_torch_does_not_see_is_an_error(driver, monkeypatch, cuda, remedy):
    monkeypatch.setattr(torch.version, 'cuda', cuda)
    with pytest.raises(MmltError, match=f'NVIDIA A100.*{remedy}.*CUDA_VISIBLE_DEVICES=-1'):
        choose_device()
    assert choose_device('cpu').type == 'cpu'
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')
    assert describe_device(choose_device(), torch.float32) == 'the CPU, float32'


def test_a_run_on_the_cpu_makes_its_assets_there(driver, scene, tmp_path, monkeypatch):
    """SAM and Stable Diffusion choose their own device, which here would be refused."""
    chosen = []
    monkeypatch.setattr(runner, 'prepare', lambda cfg: chosen.append(choose_device()))
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)
    assert (
        train(scene, tmp_path / 'run', 'train_dataloader.dataset.split=(0,0.1)', flags=['--device=cpu']) == 0
    )
    assert chosen == [torch.device('cpu')]
    with pytest.raises(MmltError, match='NVIDIA A100'):
        choose_device()


@pytest.mark.parametrize(
    ('capability', 'builds', 'runs'),
    [
        ((7, 0), ['sm_75', 'sm_80', 'compute_120'], False),
        ((8, 9), ['sm_75', 'sm_86'], True),
        ((12, 0), ['sm_80', 'sm_90'], False),
        ((12, 0), ['sm_90', 'compute_90'], True),
        ((9, 4), ['gfx942'], True),
    ],
)
def test_a_card_needs_code_for_it(monkeypatch, capability, builds, runs):
    pretend_cards(monkeypatch, capability, builds)
    if runs:
        assert describe_device(choose_device(), torch.float16) == 'cuda:0 (Some GPU), float16'
    else:
        with pytest.raises(MmltError, match='has no code for Some GPU'):
            choose_device()


def test_each_rank_takes_its_own_gpu(monkeypatch):
    pretend_cards(monkeypatch, (9, 0), ['sm_90'], count=2)
    monkeypatch.setenv('LOCAL_RANK', '3')
    assert (str(choose_device()), str(choose_device('cuda:0'))) == ('cuda:1', 'cuda:0')
    with pytest.raises(MmltError, match='cuda:0 to cuda:1'):
        choose_device('cuda:2')


@pytest.mark.parametrize(('name', 'message'), [('mps', 'Use cpu, cuda'), ('cuda', 'There is no GPU')])
def test_devices_that_cannot_be_had_are_refused(name, message):
    with pytest.raises(MmltError, match=message):
        choose_device(name)
