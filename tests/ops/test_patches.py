import pytest
import torch
import torch.nn.functional as F

from mmlt.ops.patches import gather_patches
from tests.ops.oracles import assert_near, with_gradients


@pytest.mark.parametrize('layout', [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize('size', [(4, 5), (1, 1)])
def test_convolving_patches_equals_reading_the_dense_convolution(layout, size):
    torch.manual_seed(0)
    inputs = torch.randn(2, 3, *size).to(memory_format=layout), torch.randn(6, 3, 3, 3)
    images, rows, cols = torch.ones(2, *size).nonzero().repeat(2, 1).T  # every cell, twice
    sparse = with_gradients(
        lambda x, w: F.conv2d(gather_patches(x, images, rows, cols), w).flatten(1), inputs
    )
    dense = with_gradients(lambda x, w: F.conv2d(x, w, padding=1)[images, :, rows, cols], inputs)
    assert_near(sparse, dense)


def test_no_cells_keep_the_map_in_the_graph():
    features, none = torch.randn(1, 3, 4, 4, requires_grad=True), torch.zeros(0, dtype=torch.long)
    patches = gather_patches(features, none, none, none)
    patches.sum().backward()
    assert patches.shape == (0, 3, 3, 3)
    assert not features.grad.any()


def test_overlapping_patches_give_the_same_gradient_on_every_run(request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    features = torch.randn(2, 64, 2, 2).to(memory_format=torch.channels_last)
    cells = torch.randint(2, (3, 500))
    first, *others = (with_gradients(lambda x: gather_patches(x, *cells), [features])[1] for _ in range(4))
    assert all(torch.equal(first, other) for other in others)
