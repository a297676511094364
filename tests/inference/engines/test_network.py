import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from benchmarks.eager import eager_tracker
from mmlt import Tracker
from mmlt.core.boxes import iou
from mmlt.core.video import Frame
from mmlt.engine.checkpoint import load_model
from mmlt.inference.engines.torch import graphs
from mmlt.inference.engines.torch.network import TorchNetwork
from mmlt.inference.engines.torch.step import Step
from tests.untrained import DEVICES, SMALL, assert_same_tracks, frames_of, small_checkpoint


@pytest.fixture(scope='module', params=SMALL)
def checkpoint(request, scene, tmp_path_factory):
    return small_checkpoint(request.param, scene, tmp_path_factory.mktemp('model'))


@pytest.fixture(scope='module')
def images(scene):
    return torch.from_numpy(np.stack(frames_of(scene, 8))).permute(0, 3, 1, 2)


def outputs_of(network, images):
    wait, memory = network.run(images, None, return_images=False)
    return network.finish(memory) if memory else wait()


def test_tracks_are_the_same_for_any_batch_size(checkpoint, images):
    pipeline, runs = load_model(checkpoint, 'cpu').pipeline(), []
    for size in 1, 3, 8:
        video = pipeline.start((160, 96), 30)
        observed = [
            seen for batch in images.split(size) for seen in video.detector.submit_letterboxed(batch)()
        ]
        runs.append(video.finish([Frame(None, n, n / 30) for n in range(8)], observed) + video.flush())
    assert len(runs[0]) == 8
    assert_same_tracks(runs[1], runs[0])
    assert_same_tracks(runs[2], runs[0])


def test_tracks_are_those_of_torchvisions_operator_and_dense_heads(checkpoint, scene):
    runs = []
    for tracker in Tracker(checkpoint), eager_tracker(checkpoint, 'cpu'):
        runs.append([*map(tracker.update, frames_of(scene, 4)), tracker.flush()])
    assert_same_tracks(*runs)


@pytest.mark.gpu
def test_a_short_last_batch_gives_its_own_rows(checkpoint, images):
    padded, plain = (TorchNetwork(load_model(checkpoint, 'cuda'), half=False) for _ in range(2))
    padded.run(images, None, return_images=False)
    found, expected = (outputs_of(network, images[:3]) for network in (padded, plain))
    assert [found[name].shape for name in expected] == [column.shape for column in expected.values()]
    np.testing.assert_allclose(found['scores'][:, :5], expected['scores'][:, :5], atol=0.01)


def test_outputs_are_the_plain_models_with_each_frame_encoded_once(checkpoint, images):
    model, encoded = load_model(checkpoint, 'cpu'), []
    with torch.no_grad():
        features = model.encode(model.data_preprocessor.normalize(images))
        following = [torch.cat([level[1:], level[-1:]]) for level in features]
        expected = model.decode(features, following)['scores'][:, :10]
    model.backbone.register_forward_pre_hook(lambda _, inputs: encoded.append(len(inputs[0])))
    network, memory, scores = TorchNetwork(model), None, []
    for batch in images.split(3):
        wait, memory = network.run(batch, memory, return_images=False)
        scores += list(wait()['scores'])
    if model.paired:
        scores = [*scores[1:], *network.finish(memory)['scores']]
    np.testing.assert_allclose(np.array(scores)[:, :10], expected, rtol=1e-3)
    assert sum(encoded) == 8


@pytest.mark.parametrize('device', DEVICES)
def test_half_precision_finds_the_same_boxes_and_leaves_the_model_alone(checkpoint, images, device):
    model = load_model(checkpoint, device)
    full, half = (outputs_of(TorchNetwork(model, half), images[:1]) for half in (False, True))
    assert iou(full['boxes'][0, :5].astype(float), half['boxes'][0, :20].astype(float)).max(1).min() > 0.9
    assert (half['boxes'].astype(np.float16) != half['boxes']).mean() > 0.9  # decoded in float32
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}


def test_a_step_never_reads_a_value_on_the_host(checkpoint, images):
    """A CUDA graph needs this, and tensors without values enforce it."""
    step = Step(load_model(checkpoint, 'cpu'))
    with FakeTensorMode(allow_non_fake_inputs=True):
        batch = torch.empty(images.shape, dtype=torch.uint8)
        outputs, _ = step(batch, *step(batch)[1])
    assert {len(tensor) for tensor in outputs.values()} == {8}


@pytest.mark.parametrize('device', DEVICES)
def test_results_outlive_later_batches(checkpoint, images, device):
    network = TorchNetwork(load_model(checkpoint, device))
    waits = [network.run(image[None], None, return_images=True)[0] for image in images.repeat(3, 1, 1, 1)]
    results = [wait() for wait in waits]
    for first, last, image in zip(results[:8], results[16:], images, strict=True):
        np.testing.assert_allclose(last['scores'], first['scores'], atol=1e-4)
        assert np.array_equal(last['images'][0], image.permute(1, 2, 0))


def test_only_recurring_shapes_are_recorded_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(graphs, 'CudaGraph', lambda function, *inputs: lambda *inputs: 'replay')
    replayer = graphs.GraphCache(lambda tensor: 'plain', patience=2, capacity=2)
    calls = [replayer(torch.empty(size))[0] for size in (1, 1, 2, 1, 1, 2, 2, 3, 3, 3, 2, 1)]
    assert ''.join(calls) == 'ppprrprpprrp'


def test_a_model_that_cannot_be_recorded_still_runs(monkeypatch, caplog):
    def refuse(function, *inputs):
        raise RuntimeError('operation not permitted when stream is capturing')

    monkeypatch.setattr(graphs, 'CudaGraph', refuse)
    replayer = graphs.GraphCache(torch.sum, patience=1)
    assert [replayer(torch.ones(2)).item() for _ in range(4)] == [2] * 4
    assert len(caplog.records) == 1


def test_only_batches_that_are_short_for_their_video_are_padded(checkpoint, images):
    network = TorchNetwork(load_model(checkpoint, 'cpu'))
    network._on_gpu = True
    lengths = [len(network._padded(images[:length])) for length in (8, 8, 3, 1, 8, 4, 4, 4, 2)]
    assert lengths == [8, 8, 8, 1, 8, 8, 4, 4, 4]
