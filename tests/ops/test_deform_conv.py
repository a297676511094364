import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmlt.ops.deform_conv import DeformConv, by_grid_sample, by_lookup, by_torchvision
from tests.ops import oracles
from tests.ops.oracles import assert_near, deform_inputs, with_gradients

each_form = pytest.mark.parametrize('form', [by_lookup, by_grid_sample, by_torchvision])


def trained_layer(channels=8, outputs=6):
    torch.manual_seed(0)
    layer = DeformConv(channels, outputs)
    nn.init.normal_(layer.conv_offset_mask.weight, std=0.1)
    nn.init.normal_(layer.bias)
    return layer


@each_form
@pytest.mark.parametrize('shape', oracles.SHAPES)
@pytest.mark.parametrize('layout', [torch.contiguous_format, torch.channels_last])
def test_matches_torchvision(form, shape, layout):
    inputs = [t.to(memory_format=layout) if t.ndim == 4 else t for t in deform_inputs(*shape)]
    assert_near(with_gradients(form, inputs), with_gradients(oracles.deform_conv, inputs))


@each_form
def test_far_offsets_read_zero(form):
    oracles.check_far_offsets(form)


def test_gradients_match_at_the_zero_offsets_that_training_starts_from():
    inputs = deform_inputs(2, 5, 3, 4, 5)
    inputs[1].zero_()
    assert_near(with_gradients(by_lookup, inputs), with_gradients(oracles.deform_conv, inputs))


@pytest.mark.parametrize('shape', [*oracles.SHAPES, (2, 256, 4, 19, 17)])
@torch.no_grad()
def test_inference_in_tiles_matches_torchvision(shape):
    inputs = deform_inputs(*shape)
    assert_near([by_lookup(*inputs)], [oracles.deform_conv(*inputs)])


def test_starts_as_half_a_plain_convolution():
    layer, x = DeformConv(4, 5), torch.randn(2, 4, 6, 7)
    torch.testing.assert_close(layer(x), F.conv2d(x, layer.weight, padding=1) / 2)


@each_form
def test_bfloat16_keeps_positions_exact_on_a_wide_map(form):
    x, field, weight, bias = deform_inputs(1, 8, 4, 2, 600)
    expected = with_gradients(oracles.deform_conv, (x, field.bfloat16().float(), weight, bias))
    actual = with_gradients(torch.autocast('cpu')(form), (x, field.bfloat16(), weight, bias))
    assert actual[0].dtype == torch.bfloat16
    assert_near(actual[:2], expected[:2], 0.02)
    assert_near(actual[3:], expected[3:], 0.02)


@pytest.mark.parametrize('autocast', [False, True])
def test_training_keeps_no_columns_and_reaches_every_parameter(autocast):
    layer, x = trained_layer(), torch.randn(2, 8, 9, 9)
    saved = []
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t)
    with hooks, torch.autocast('cpu', enabled=autocast):
        out = layer(x)
    out.relu_().sum().backward()
    assert max(saved) < 9 * x.numel()
    assert all(parameter.grad.abs().sum() > 0 for parameter in layer.parameters())
