import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import deform_conv2d

from mmlt import Tracker
from mmlt.core import cache
from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import load_model
from mmlt.inference.engines.openvino import convert, network, ov, store, winograd
from mmlt.inference.engines.openvino.deform import DeformSamples
from mmlt.inference.engines.openvino.network import OpenVinoNetwork
from mmlt.inference.engines.openvino.precision import lower_to_bfloat16
from mmlt.inference.engines.openvino.upsampling import replace_upsampling
from mmlt.inference.engines.torch.network import TorchNetwork
from mmlt.models.necks.top_down import TopDownNeck
from mmlt.registry import MODELS
from tests.released.make import STORED
from tests.untrained import SMALL, assert_same_tracks, frames_of, small_checkpoint

pytestmark = pytest.mark.usefixtures('openvino')
ops = ov.opset13


def evaluate(graph, *inputs):
    return ov.Core().compile_model(graph, 'CPU', {'INFERENCE_PRECISION_HINT': 'f32'})(list(inputs))[0]


def batch_of(scene, count):
    return np.stack(frames_of(scene, count)).transpose(0, 3, 1, 2)


@pytest.mark.parametrize('name', SMALL)
def test_a_graph_gives_torchs_candidates_in_a_batch(name, scene, tmp_path, monkeypatch):
    monkeypatch.setenv('OMP_NUM_THREADS', '2')
    path, images = small_checkpoint(name, scene, tmp_path), batch_of(scene, 3)
    model = load_model(path, 'cpu')
    graph, floor = convert.convert(model, model.input_size, path), model.association['score_threshold']
    expected = TorchNetwork(model).run(images, None, False)[0]()
    with monkeypatch.context() as on_a_new_cpu:
        on_a_new_cpu.setattr(network, '_has_bfloat16', lambda: True)
        assert OpenVinoNetwork(graph, path).hardware.endswith('float32' if name == 'cstrack' else 'bfloat16')
    exact = OpenVinoNetwork(graph, path, float32=True).run(images, None, False, floor)[0]()
    fast = OpenVinoNetwork(graph, path).run(images, None, False, floor)[0]()
    (stored := store.StoredGraph(name)).write(graph)
    np.testing.assert_equal(OpenVinoNetwork(stored.read(), path).run(images, None, False, floor)[0](), fast)
    for row in 1, 2:
        count = (expected['scores'][row] >= floor).sum()
        assert (exact['scores'][row] >= floor).sum() == count > 0
        for column in expected:
            np.testing.assert_allclose(
                exact[column][row, :3], expected[column][row, :3], rtol=1e-3, atol=0.01
            )
        np.testing.assert_allclose(fast['scores'][row, :3], expected['scores'][row, :3], rtol=0.2)
    # Whatever the convolutions' precision, boxes have more than bfloat16's 8 bits.
    assert (fast['boxes'][1, :10].view(np.uint32) & 0xFFFF).astype(bool).mean() > 0.9
    if name == 'fairmot':
        assert exact['scores'].shape[1] < expected['scores'].shape[1]


@pytest.mark.parametrize(('dtype', 'tolerance'), [('f32', 1e-4), ('bf16', 0.03)])
def test_samples_are_those_of_torchvisions_operator(dtype, tolerance):
    torch.manual_seed(0)
    image, offsets, masks = torch.randn(1, 5, 7, 9), 3 * torch.randn(1, 18, 7, 9), torch.rand(1, 9, 7, 9)
    offsets[0, :, 0, :3] = torch.tensor([1.0, -1, 50])
    picks = torch.eye(45).view(45, 3, 3, 5).permute(0, 3, 1, 2)  # each output is one sample
    expected = deform_conv2d(image, offsets, picks, padding=1, mask=masks)
    offsets[0, :, 0, 2] = torch.tensor([torch.nan, torch.inf]).repeat(9)
    arrays = [tensor.permute(0, 2, 3, 1).contiguous().numpy() for tensor in (image, offsets, masks)]
    inputs = [ov.Tensor(array) for array in arrays]
    if dtype == 'bf16':
        bits = image.permute(0, 2, 3, 1).contiguous().bfloat16().view(torch.uint16).numpy()
        inputs[0] = ov.Tensor(bits, bits.shape, ov.Type.bf16)
    columns = ov.Tensor(inputs[0].element_type, [1, 7, 9, 45])
    node = DeformSamples([ops.parameter(list(x.shape), x.element_type).output(0) for x in inputs])
    node.evaluate([columns], inputs)
    found = torch.from_numpy(columns.data).view(torch.bfloat16 if dtype == 'bf16' else torch.float32)
    torch.testing.assert_close(found.float().permute(0, 3, 1, 2), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(('scale', 'padding'), [(2, 1), (4, 2), (2, 0)])
def test_upsampling_keeps_its_result_and_other_paddings_are_left_alone(scale, padding):
    torch.manual_seed(0)
    x, weight = torch.randn(1, 3, 4, 5), torch.randn(3, 1, 2 * scale, 2 * scale)
    image, pads = ops.parameter(list(x.shape), np.float32), [padding] * 2
    layer = ops.group_convolution_backprop_data(image, weight[:, None].numpy(), [scale] * 2, None, pads, pads)
    graph = ov.Model([layer], [image])
    replace_upsampling(graph)
    assert ('DepthToSpace' in {node.get_type_name() for node in graph.get_ops()}) == (padding > 0)
    expected = F.conv_transpose2d(x, weight, None, scale, padding, groups=3)
    np.testing.assert_allclose(evaluate(graph, x.numpy()), expected, atol=1e-5)


@pytest.mark.parametrize(
    ('size', 'stride', 'is_replaced'),
    [((28, 32), 1, True), ((25, 31), 1, True), ((1, 200), 1, True), ((8, 8), 1, False), ((28, 32), 2, False)],
)
def test_winograds_convolution_gives_torchs_result(size, stride, is_replaced):
    torch.manual_seed(0)
    x, weight = torch.randn(1, 128, *size), torch.randn(131, 128, 3, 3) / 34
    image = ops.parameter(list(x.shape), np.float32)
    graph = ov.Model([ops.convolution(image, weight.numpy(), [stride] * 2, [1, 1], [1, 1], [1, 1])], [image])
    winograd.replace_convolutions(graph)
    assert ('MatMul' in {node.get_type_name() for node in graph.get_ops()}) == is_replaced
    np.testing.assert_allclose(evaluate(graph, x.numpy()), F.conv2d(x, weight, None, stride, 1), atol=2e-4)


def test_only_convolutions_and_the_maps_between_them_are_lowered():
    def convolve(x):
        return ops.convolution(x, np.ones((2, 2, 1, 1), np.float32), [1, 1], [0, 0], [0, 0], [1, 1])

    image = ops.parameter([1, 2, 4, 4], np.float32)
    pixels = ops.multiply(image, np.float32(0.5))
    maps = ops.relu(convolve(pixels))
    grid = ops.add(ops.transpose(convolve(maps), [0, 2, 3, 1]), np.float32(1))
    logits = ops.multiply(convolve(ops.grid_sample(maps, grid, {})), np.float32(2))
    last = convolve(ops.softmax(logits, 1))
    scores = ops.sigmoid(last)
    lower_to_bfloat16(ov.Model([scores], [image]))
    assert {node.get_element_type().get_type_name() for node in (maps, last)} == {'bf16'}
    assert {node.get_element_type().get_type_name() for node in (pixels, grid, logits, scores)} == {'f32'}


def test_a_trained_model_tracks_alike_and_starts_again_without_torch_or_telemetry(
    trained, scene, tmp_path, monkeypatch
):
    tracker = Tracker(trained)
    assert 'OpenVINO' in tracker.detector.hardware
    fast = list(tracker.track(scene, frames=range(10)))
    script = (
        "import sys; sys.modules['torch'] = None; import mmlt\n"
        'print(len(list(mmlt.Tracker(sys.argv[1]).track(sys.argv[2], frames=range(10)))[-1]))\n'
        "assert not any(name.startswith('openvino_telemetry') for name in sys.modules)"
    )
    env = {name: value for name, value in os.environ.items() if name != 'CI'} | {'HOME': str(tmp_path)}
    done = subprocess.run([sys.executable, '-c', script, trained, scene], env=env, capture_output=True)
    assert (done.returncode, int(done.stdout or -1)) == (0, len(fast[-1])), done.stderr
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv('MMLT_OPENVINO', '0')
    assert_same_tracks(fast, list(Tracker(trained).track(scene, frames=range(10))), pixels=1)


@pytest.fixture(scope='module')
def released_graph():
    model = load_model(STORED / 'model.pth', 'cpu')
    return convert.convert(model, model.input_size, STORED / 'model.pth')


@pytest.fixture
def conversions(released_graph, monkeypatch, tmp_path):
    """Counts the conversions, which take no time, into an empty cache."""
    calls = []
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / 'cache'))
    monkeypatch.setattr(convert, 'convert', lambda *arguments: calls.append(arguments) or released_graph)
    return calls


@pytest.mark.parametrize('name', ['model.pth', 'model.onnx'])
def test_released_models_keep_their_tracks(name, conversions, monkeypatch):
    tracker = Tracker(STORED / name)
    assert 'OpenVINO' in tracker.detector.hardware
    fast = list(tracker.track(STORED / 'data', frames=range(4)))
    monkeypatch.setenv('MMLT_OPENVINO', '0')
    assert_same_tracks(fast, list(Tracker(STORED / name).track(STORED / 'data', frames=range(4))), pixels=1)


def test_a_released_export_stays_in_float32(monkeypatch):
    monkeypatch.setattr(network, '_has_bfloat16', lambda: True)
    assert Tracker(STORED / 'model.onnx').detector.hardware.endswith('OpenVINO, float32')


def test_a_graph_is_made_again_for_other_weights_another_size_or_a_damaged_entry(conversions, tmp_path):
    path = shutil.copy(STORED / 'model.pth', tmp_path)
    Tracker(path), Tracker(path)
    assert len(conversions) == 1
    next(tmp_path.rglob('graph.bin')).write_bytes(b'cut')
    Tracker(path), Tracker(path)
    assert len(conversions) == 2
    Tracker(path, input_size=(64, 64))
    assert len(conversions) == 3
    checkpoint = torch.load(path, weights_only=True)
    next(iter(checkpoint['state_dict'].values())).add_(1)
    torch.save(checkpoint, path)
    Tracker(path)
    assert len(conversions) == 4


def test_the_cache_keeps_the_graphs_that_were_used_last(released_graph, conversions, monkeypatch):
    monkeypatch.setattr(store, '_KEPT_GRAPHS', 2)
    first, second, third = map(store.StoredGraph, range(3))
    first.write(released_graph)
    second.write(released_graph)
    for folder in cache.folders_by_kind()['graphs'][0].glob('*/*'):
        os.utime(folder, (0, 0))
    first.read()
    third.write(released_graph)
    assert [stored.read() is not None for stored in (first, second, third)] == [True, False, True]


def test_tracking_goes_on_with_nowhere_to_cache(conversions, tmp_path):
    (tmp_path / 'cache').touch()
    assert len(list(Tracker(STORED / 'model.pth').track(STORED / 'data'))[-1]) > 0


def test_a_model_that_converts_wrongly_runs_on_torch(conversions, monkeypatch, caplog):
    expected = {'boxes': torch.zeros(1, 1, 4), 'scores': torch.ones(1, 1)}
    found = {'boxes': np.zeros((1, 1, 4)), 'scores': np.full((1, 1), 0.9)}
    monkeypatch.setattr(convert, 'convert', lambda *_: convert._check_best_candidate(found, expected))
    assert Tracker(STORED / 'model.pth').detector.hardware == 'the CPU, float32'
    monkeypatch.setattr(convert, 'convert', lambda *_: pytest.fail('It was converted again.'))
    assert Tracker(STORED / 'model.pth').detector.hardware == 'the CPU, float32'
    assert caplog.text.count("does not convert to OpenVINO (its scores differ from PyTorch's)") == 2


@pytest.fixture
def ctrl_c():
    """A shell has its background jobs ignore the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures('ctrl_c')
def test_ctrl_c_is_not_taken_for_a_failed_conversion(monkeypatch, tmp_path):
    def interrupted(call, rule=convert._nan_to_num):
        os.kill(os.getpid(), signal.SIGINT)
        return rule(call)

    class Cleaning(torch.nn.Module):
        def forward(self, images, min_score):
            return min_score.nan_to_num()

    monkeypatch.setenv('MMLT_CACHE', str(tmp_path))
    export = torch.export.export
    monkeypatch.setattr(torch.export, 'export', lambda _, inputs, **__: export(Cleaning(), inputs))
    monkeypatch.setattr(convert, '_nan_to_num', interrupted)
    with pytest.raises(KeyboardInterrupt):
        Tracker(STORED / 'model.pth')
    assert 'graphs' not in cache.folders_by_kind()


def test_a_checkpoint_that_is_replaced_meanwhile_gets_no_graph(conversions, monkeypatch, tmp_path):
    def load_and_replace(path, device):
        model = load_model(path, device)
        path.write_bytes(b'the next epoch')
        return model

    monkeypatch.setattr('mmlt.engine.checkpoint.load_model', load_and_replace)
    with pytest.raises(MmltError, match='was replaced'):
        Tracker(shutil.copy(STORED / 'model.pth', tmp_path))
    assert not conversions


def test_a_users_part_runs_as_written_even_in_place_of_a_cached_one(trained, conversions, monkeypatch):
    Tracker(trained)
    own = type('OwnNeck', (TopDownNeck,), {'__module__': 'my_parts'})
    monkeypatch.setitem(MODELS.module_dict, 'TopDownNeck', own)
    assert Tracker(trained).detector.hardware == 'the CPU, float32'
