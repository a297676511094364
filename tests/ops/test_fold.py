import pytest
import timm
import torch
from mmcv.cnn import ConvModule
from timm.layers import BatchNormAct2d
from torch import nn

from mmlt.ops.deform_conv import DeformConv
from mmlt.ops.fold import fold_batch_norm
from tests.ops.oracles import assert_near

BN = dict(type='BN')


class Merge(nn.Module):
    """Declares a convolution and then a BatchNorm that it does not feed alone."""

    def __init__(self):
        super().__init__()
        self.side, self.bn = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)

    def forward(self, x):
        return self.bn(self.side(x) + x)


class NormFirst(nn.Module):
    """A user's block, with the usual names in the usual order, which it runs the other way round."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)

    def forward(self, x):
        return self.conv1(self.bn1(x))


def shared_convolution():
    conv = nn.Conv2d(3, 3, 1)
    return nn.Sequential(conv, nn.BatchNorm2d(3), conv, nn.BatchNorm2d(3))


def norms(model):
    return [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]


MODELS = {  # name: (builder, BatchNorms that must stay)
    'dla': (lambda: timm.create_model('dla34', features_only=True), 0),
    'resnet': (lambda: timm.create_model('resnet18', features_only=True), 0),
    'mobilenet': (lambda: timm.create_model('mobilenetv3_large_100', features_only=True), 1),
    'a stage before its norm': (lambda: timm.create_model('ghostnet_050', features_only=True), 1),
    'efficientnet': (lambda: timm.create_model('test_efficientnet', features_only=True), 0),
    'conv module': (lambda: ConvModule(3, 4, 3, norm_cfg=BN), 0),
    'norm first': (lambda: ConvModule(3, 3, 3, norm_cfg=BN, order=('norm', 'conv', 'act')), 1),
    'norm last': (lambda: ConvModule(3, 3, 3, norm_cfg=BN, order=('conv', 'act', 'norm')), 1),
    'nested': (lambda: nn.Sequential(DeformConv(3, 4), nn.Sequential(nn.BatchNorm2d(4), nn.ReLU())), 0),
    'not affine': (lambda: nn.Sequential(nn.Conv2d(3, 6, 1, groups=3), nn.BatchNorm2d(6, affine=False)), 0),
    'after relu': (lambda: nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), nn.BatchNorm2d(4)), 1),
    'with activation': (lambda: nn.Sequential(nn.Conv2d(3, 4, 1), BatchNormAct2d(4)), 0),
    'after a sum': (Merge, 1),
    'named as a pair': (NormFirst, 1),
    'shared': (shared_convolution, 0),
}


@pytest.mark.parametrize('name', MODELS)
@torch.no_grad()
def test_same_outputs_and_the_original_untouched(name):
    torch.manual_seed(0)
    build, staying = MODELS[name]
    model, x = build(), torch.randn(1, 3, 32, 32)
    for norm in norms(model):
        for tensor in (norm.running_mean, norm.running_var, *norm.parameters()):
            tensor.uniform_(0.5, 1.5)
    count = len(norms(model))
    folded = fold_batch_norm(model)
    assert model.training and len(norms(model)) == count
    assert not any(module.training for module in folded.modules())
    assert len(norms(folded)) == staying
    assert_near(folded(x), model.eval()(x))
