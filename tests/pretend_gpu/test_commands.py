"""The GPU's branches, run on any machine. A new wait of the host for the GPU fails here."""

import json
from collections import Counter

import pytest
import torch

from tests.conftest import once
from tests.forked import in_a_fork
from tests.pretend_gpu.commands import run_all

pytestmark = pytest.mark.skipif(torch.version.cuda is None, reason="needs torch's CUDA build, but no GPU")

STEPS_AN_EPOCH = 3
MOVING_WEIGHTS = {'base_model/base_model.py', 'runner/checkpoint.py', 'runner/runner.py'}


@pytest.fixture
def report(scene, run_dir):
    def make(folder):
        folder.mkdir(exist_ok=True)
        assert in_a_fork(run_all, scene, folder) == 0

    return json.loads((once(run_dir, 'pretend-gpu', make) / 'report.json').read_text())


def extra_waits(report, longer, shorter):
    """The waits that grow with the work, by file. Loading and saving weights is no part of a step."""
    extra = Counter(report[longer]['waits']) - Counter(report[shorter]['waits'])
    return {place: count for place, count in extra.items() if place not in MOVING_WEIGHTS}


def test_the_pretend_gpu_notices_planted_faults(report):
    assert report['unnoticed'] == []


@pytest.mark.parametrize(
    ('command', 'precision'),
    [('train', 'bfloat16'), ('resume for two', 'bfloat16'), ('test', 'float16'), ('track 40', 'float16')],
)
def test_each_command_runs_and_names_its_device_and_precision(report, command, precision):
    assert report[command]['status'] == 0, report[command]['log']
    assert f'cuda:0 (pretend), {precision}' in report[command]['log']


def test_a_training_step_waits_only_for_the_losses_of_the_step_before(report):
    assert extra_waits(report, 'resume for two', 'resume for one epoch') == {
        'hooks/losses.py': STEPS_AN_EPOCH
    }
    assert extra_waits(report, 'train', 'resume for one epoch') == {}


def test_tracking_waits_once_a_batch_for_the_decoder_and_once_for_the_network(report):
    assert extra_waits(report, 'track 40', 'track 16') == {'torch/loading.py': 2, 'torch/network.py': 2}


def test_a_recurring_batch_is_replayed_as_a_graph_with_one_wait(report):
    frames, patience = 20, 16
    assert report['test']['replays'] == frames - patience
    growing = {place: count for place, count in report['test']['waits'].items() if count >= frames}
    assert {place: growing[place] for place in growing.keys() - MOVING_WEIGHTS} == {
        'torch/network.py': frames
    }
