import pytest
import torch
from mmengine.model import BaseModule

from mmlt.models.necks.dla_up import DLAUp
from mmlt.registry import MODELS

WIDTHS = [4, 8, 12, 16]


def stages():
    return [torch.randn(2, width, 16 >> level, 24 >> level) for level, width in enumerate(WIDTHS)]


@pytest.mark.parametrize('deformable', [True, False])
@pytest.mark.parametrize('count', [1, 2, 3, 4])
def test_gives_the_finest_map_and_trains_every_parameter(deformable, count):
    neck = MODELS.build(dict(type='DLAUp', in_channels=WIDTHS[:count], deformable=deformable))
    (out,) = neck([stage.requires_grad_() for stage in stages()[:count]])
    out.sum().backward()
    assert out.shape == (2, neck.out_channels, 16, 24)
    assert all(parameter.grad is not None for parameter in neck.parameters())


@torch.no_grad()
def test_merges_in_the_published_order():
    neck = DLAUp(WIDTHS).eval()
    l2, l3, l4, l5 = inputs = stages()

    def merge(name, step, coarse, fine):
        proj, up, node = (neck.get_submodule(f'{name}.{part}_{step}') for part in ('proj', 'up', 'node'))
        return node(up(proj(coarse)) + fine)

    a = merge('dla_up.ida_0', 1, l5, l4)
    b1 = merge('dla_up.ida_1', 1, l4, l3)
    b2 = merge('dla_up.ida_1', 2, a, b1)
    c3 = merge('dla_up.ida_2', 3, b2, merge('dla_up.ida_2', 2, b1, merge('dla_up.ida_2', 1, l3, l2)))
    assert torch.equal(neck(inputs)[0], merge('ida_up', 2, a, merge('ida_up', 1, b2, c3)))


def test_has_the_official_keys_and_shapes(shared_data):
    state = torch.load(shared_data / 'fairmot/dla34_mini.pth', 'cpu', weights_only=True)['state_dict']
    official = {key: value.shape for key, value in state.items() if key.startswith(('dla_up.', 'ida_up.'))}
    assert {key: value.shape for key, value in DLAUp([64, 128, 256, 512]).state_dict().items()} == official


def test_init_weights_leaves_it_alone():
    model = BaseModule()
    model.neck = DLAUp(WIDTHS)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model.init_weights()
    torch.testing.assert_close(dict(model.state_dict()), before, rtol=0, atol=0)
