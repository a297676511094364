"""What CSTrack and CTracker both promise."""

import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.structures import InstanceData

from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import build_model
from mmlt.ops.fold import fold_batch_norm
from tests.anchor_trackers import narrow_config


@pytest.fixture(scope='module', params=['cstrack_mot17', 'ctracker_appearance_mot16'])
def config(request):
    return narrow_config(request.param, 'model.classes=(car,person)', 'model.head.max_detections=40').model


@pytest.fixture
def model(config):
    torch.manual_seed(0)
    model = build_model(config)
    if not model.paired:
        model.reid_head.fill(np.ones(600, np.int64), bytes(range(32)))
    return model


def batch(model, counts):
    frames, samples = 1 + model.paired, []
    for count in counts:
        corners, rows = 120 * torch.rand(count, 2) - 30, torch.arange(count)
        boxes = torch.cat([corners, corners + 5 + 40 * torch.rand(count, 2)], 1)
        frame = DetDataSample(
            gt_instances=InstanceData(bboxes=boxes, labels=rows % 2, instances_ids=rows - 1)
        )
        samples.append(TrackDataSample(video_data_samples=[frame] * frames))
    # Any narrower, and P6 has one column, where a CPU's strided bfloat16 convolution gives wrong gradients.
    return torch.randn(len(counts), frames, 3, 64, 96), samples


@pytest.mark.parametrize('counts', [(0, 0), (0, 3), (600, 600)])
def test_losses_are_float32_and_reach_every_parameter(model, counts):
    with torch.autocast('cpu', torch.bfloat16):
        losses = model.loss(*batch(model, counts))
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    sum(losses.values()).backward()
    assert [n for n, p in model.named_parameters() if p.grad is None or not p.grad.isfinite().all()] == []


def test_no_step_reads_a_value_on_the_host(model):
    inputs, samples = batch(model, (2, 3))
    with torch.profiler.profile() as profile:
        sum(model.loss(inputs, samples).values()).backward()
        model.eval().decode(model.encode(inputs[:, 0]))
    called = {event.name for event in profile.events() if event.cpu_parent is None}
    assert 'aten::conv2d' in called
    assert not called & {'aten::item', 'aten::is_nonzero', 'aten::masked_select'}
    assert 'aten::nonzero' not in {event.name for event in profile.events()}


@torch.no_grad()
def test_decoding_has_fixed_shapes_whatever_the_batch_or_folding(model):
    for parameter in model.head.parameters():
        parameter.normal_(std=0.2)
    images = torch.randn(3, 3, 96, 64)
    for _ in range(60):  # to give BatchNorm statistics
        model.encode(images)
    together = model.eval().decode(model.encode(images))
    folded = fold_batch_norm(model)
    alone = folded.decode(folded.encode(images[1:2]))
    unfolded = [name for name, module in folded.named_modules() if isinstance(module, torch.nn.BatchNorm2d)]
    assert all(name.startswith('backbone.net.') for name in unfolded)  # timm's
    assert all(column.shape[:2] == (3, 40) for column in together.values())
    assert ('next_boxes' in together) == model.paired
    assert (together['scores'].diff() <= 0).all()
    torch.testing.assert_close(together['embeddings'].norm(dim=2), torch.ones(3, 40))
    torch.testing.assert_close(alone['scores'][0], together['scores'][1], atol=1e-4, rtol=0)
    torch.testing.assert_close(alone['boxes'][0, 0], together['boxes'][1, 0], atol=0.01, rtol=0)


def test_ctracker_asks_for_pairs():
    with pytest.raises(MmltError, match='pair_gap'):
        build_model(narrow_config('ctracker_mot17').model).loss(torch.zeros(1, 1, 3, 32, 32), [])
