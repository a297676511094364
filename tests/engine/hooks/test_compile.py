import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

from mmlt.engine.checkpoint import load_model
from mmlt.engine.hooks.compile import _worth_compiling, compiling_once
from mmlt.ops import kernels


def stepper(backend):
    torch.compiler.reset()
    network = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Tanh())
    compiled = torch.compile(lambda x: network(x), backend=backend, dynamic=False)
    return network, compiling_once(lambda size: compiled(torch.ones(size, 3)).sum().backward())


def test_a_short_last_batch_runs_eagerly_and_full_ones_stay_compiled():
    graphs, compiled_sizes = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *args: compiled_sizes.append(len(graph(*args)[0])) or graph(*args)

    _, step = stepper(backend)
    for size in 4, 4, 1, 4:
        step(size)
    assert (len(graphs), compiled_sizes) == (1, [4, 4, 4])


def test_a_backward_pass_that_fails_to_compile_runs_eagerly():
    def refuse(graph, inputs):
        raise RuntimeError('no compiler')

    network, step = stepper(aot_autograd(fw_compiler=lambda graph, inputs: graph, bw_compiler=refuse))
    step(4)
    assert network[0].weight.grad.abs().sum() > 0


def test_no_switch_stays_on_after_a_step_that_fails():
    with pytest.raises(ZeroDivisionError):
        compiling_once(lambda: 1 / 0)()
    assert not torch._dynamo.config.suppress_errors
    assert not torch._functorch.config.force_non_lazy_backward_lowering


@pytest.mark.parametrize('has_kernels', [False, True])
def test_the_neck_is_compiled_only_where_the_kernels_run(trained, monkeypatch, has_kernels):
    model = load_model(trained, 'cpu')
    assert _worth_compiling(model) == []
    monkeypatch.setattr(torch.nn.Parameter, 'is_cuda', True, raising=False)
    monkeypatch.setattr(kernels, 'can_run', lambda tensor: has_kernels)
    assert _worth_compiling(model) == ([model.backbone, model.neck] if has_kernels else [model.backbone])
