"""The kernels against their references: on a GPU, or else in Triton's interpreter."""

import os
import subprocess
import sys

import pytest
import torch
from torch.func import functional_call

from mmlt.ops import kernels
from mmlt.ops.deform_conv import DeformConv, by_triton
from mmlt.ops.upsample import Upsample
from tests.ops import oracles
from tests.ops.oracles import assert_near, deform_inputs, with_gradients

pytest.importorskip('triton')

INTERPRETED = os.environ.get('TRITON_INTERPRET') == '1'
DEVICE = 'cuda' if torch.cuda.is_available() and not INTERPRETED else 'cpu'
TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3}
if DEVICE == 'cuda':  # The interpreter cannot multiply bfloat16.
    TOLERANCES[torch.bfloat16] = 3e-2


@pytest.mark.skipif(INTERPRETED or DEVICE == 'cuda', reason='the kernels run in this process')
@pytest.mark.long
def test_in_the_interpreter():
    """The interpreter has to be chosen before Triton is imported, which takes a new process."""
    command = sys.executable, '-m', 'pytest', '-q', '-p', 'no:cacheprovider', f'{__file__}::TestKernels'
    run = subprocess.run(command, env=os.environ | {'TRITON_INTERPRET': '1'}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def upsample(x, weight, *skip):
    return functional_call(Upsample(len(weight), weight.shape[-1] // 2), {'weight': weight}, (x, *skip))


def compare(ours, reference, inputs, dtype=torch.float32):
    actual = with_gradients(ours, [tensor.to(DEVICE, dtype) for tensor in inputs])
    assert actual[0].dtype == dtype
    assert_near(actual, with_gradients(reference, [t.to(dtype).float() for t in inputs]), TOLERANCES[dtype])


class TestKernels:
    __test__ = INTERPRETED or DEVICE == 'cuda'
    pytestmark = [] if INTERPRETED else [pytest.mark.gpu]

    @pytest.fixture(autouse=True)
    def use_kernels(self, monkeypatch):
        if INTERPRETED:
            monkeypatch.setattr(kernels, 'can_run', lambda x: True)

    @pytest.mark.parametrize('shape', [*oracles.SHAPES, (1, 520, 2, 1, 2)])
    def test_deform_conv(self, shape):
        compare(by_triton, oracles.deform_conv, deform_inputs(*shape))

    @pytest.mark.parametrize('dtype', list(TOLERANCES)[1:])
    def test_deform_conv_in_half_precision(self, dtype):
        compare(by_triton, oracles.deform_conv, deform_inputs(1, 64, 16, 3, 5), dtype)

    def test_zero_offsets(self):
        inputs = deform_inputs(1, 4, 3, 3, 4)
        inputs[1].zero_()
        compare(by_triton, oracles.deform_conv, inputs)

    def test_far_offsets(self):
        oracles.check_far_offsets(by_triton, DEVICE)

    @pytest.mark.parametrize('dtype', TOLERANCES)
    @pytest.mark.parametrize(
        ('shape', 'scale', 'skip'),
        [((2, 5, 5, 7), 2, True), ((2, 70, 1, 3), 4, False), ((1, 1, 1, 1), 6, True)],
    )
    def test_upsample(self, shape, scale, skip, dtype):
        if INTERPRETED and scale > 2 and dtype != torch.float32:
            pytest.skip('slow in the interpreter; a GPU runs it')
        torch.manual_seed(0)
        inputs = [torch.randn(shape), torch.randn(shape[1], 1, 2 * scale, 2 * scale)]
        inputs += [torch.randn_like(oracles.upsample(*inputs))] * skip
        compare(upsample, oracles.upsample, inputs, dtype)

    def test_compiles_to_one_graph_under_autocast(self):
        torch.manual_seed(0)
        conv, up = DeformConv(4, 4).to(DEVICE), Upsample(4, 2).to(DEVICE)
        inputs = torch.randn(1, 4, 2, 3, device=DEVICE), torch.randn(1, 4, 4, 6, device=DEVICE)

        def step(x, skip):
            with torch.autocast(DEVICE, torch.float16):
                return up(conv(x), skip)

        compiled = torch.compile(step, fullgraph=True, backend='aot_eager')
        assert_near(with_gradients(compiled, inputs), with_gradients(step, inputs), 4e-3)


@pytest.mark.gpu
@torch.no_grad()
def test_replays_in_a_cuda_graph():
    model = torch.nn.Sequential(DeformConv(8, 8), Upsample(8, 2)).cuda()
    x, graph = torch.zeros(1, 8, 5, 7, device='cuda'), torch.cuda.CUDAGraph()
    model(x)
    with torch.cuda.graph(graph):
        out = model(x)
    x.normal_()
    graph.replay()
    assert_near([out], [model(x)])


@pytest.mark.gpu
@pytest.mark.skipif(DEVICE == 'cuda' and torch.cuda.mem_get_info()[0] < 24e9, reason='needs 24 GB on a GPU')
def test_columns_past_two_billion_elements():
    x, field, weight, bias = (tensor.cuda().half() for tensor in deform_inputs(1, 64, 16, 256, 256))

    def last_image(x, field):
        return by_triton(x, field, weight, bias)[-1:]

    many = with_gradients(last_image, (x.repeat(60, 1, 1, 1), field.repeat(60, 1, 1, 1)))
    assert_near([tensor[-1:] for tensor in many], with_gradients(last_image, (x, field)), 4e-3)
