import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmlt.core.errors import MmltError
from mmlt.ops.upsample import Upsample


@pytest.mark.parametrize('scale', [2, 4, 8])
def test_starts_as_bilinear_interpolation_away_from_the_border(scale):
    x, inner = torch.randn(2, 3, 5, 4), slice(scale // 2, -scale // 2)
    expected = F.interpolate(x, scale_factor=scale, mode='bilinear')
    torch.testing.assert_close(Upsample(3, scale)(x)[..., inner, inner], expected[..., inner, inner])


@pytest.mark.parametrize('scale', [2, 4])
def test_is_a_transposed_convolution_plus_the_skip(scale):
    torch.manual_seed(0)
    theirs = nn.ConvTranspose2d(3, 3, 2 * scale, scale, scale // 2, groups=3, bias=False)
    torch.manual_seed(0)
    ours = Upsample(3, scale, bilinear_init=False)
    x, skip = torch.randn(2, 3, 5, 3), torch.randn(2, 3, 5 * scale, 3 * scale)
    torch.testing.assert_close(ours(x, skip), theirs(x) + skip)


def test_keeps_the_type_under_autocast():
    with torch.autocast('cpu'):
        assert Upsample(3, 2)(torch.ones(1, 3, 2, 2).bfloat16()).dtype == torch.bfloat16


def test_refuses_what_does_not_fit():
    with pytest.raises(MmltError, match='even scale'):
        Upsample(3, 3)
    with pytest.raises(MmltError, match='multiples of 32'):
        Upsample(3, 2)(torch.ones(1, 3, 2, 2), torch.ones(1, 3, 3, 4))
    with pytest.raises(MmltError, match='3 channels'):
        Upsample(3, 2)(torch.ones(1, 4, 2, 2))
