"""The published network, written out under its own names, against the converted one."""

import torch
import torch.nn.functional as F
from torchvision.models import resnet50
from torchvision.models._utils import IntermediateLayerGetter

from mmlt.cli import main
from mmlt.engine.checkpoint import load_model


def published(pair):
    """The state dict, and the class scores and box deltas of each anchor for (2, 3, H, W) images."""
    resnet = IntermediateLayerGetter(resnet50().eval(), {f'layer{i}': i for i in (2, 3, 4)})
    for name, parameter in resnet.named_parameters():
        parameter *= 0.2 if name.endswith('bn3.weight') else 1
    state = {key: value for key, value in resnet.state_dict().items() if 'num_batches' not in key}

    def conv(name, x, width=256, kernel=3, stride=1):
        if f'{name}.weight' not in state:
            state[f'{name}.weight'] = (
                torch.randn(width, x.shape[1], kernel, kernel) / x.shape[1] ** 0.5 / kernel
            )
            state[f'{name}.bias'] = 0.1 * torch.randn(width)
        return F.conv2d(x, state[f'{name}.weight'], state[f'{name}.bias'], stride, kernel // 2)

    def branch(name, x, outputs):
        for i in range(1, 5):
            x = conv(f'{name}Model.conv{i}', x).relu()
        return conv(f'{name}Model.output', x, outputs)

    c3, c4, c5 = resnet(pair).values()
    p5 = conv('fpn.P5_1', c5, kernel=1)
    p4 = conv('fpn.P4_1', c4, kernel=1) + F.interpolate(p5, scale_factor=2)
    p3 = conv('fpn.P3_1', c3, kernel=1) + F.interpolate(p4, scale_factor=2)
    p6 = conv('fpn.P6', c5, stride=2)
    rows = []
    for level in (
        conv('fpn.P3_2', p3),
        conv('fpn.P4_2', p4),
        conv('fpn.P5_2', p5),
        p6,
        conv('fpn.P7_2', p6.relu(), stride=2),
    ):
        x = torch.cat([level[:1], level[1:]], 1)
        score, same = branch('classification', x, 1).sigmoid(), branch('reid', x, 1).sigmoid()
        rows.append(torch.cat([score, branch('regression', x * score * same, 8)], 1)[0].flatten(1).T)
    return state, torch.cat(rows)


@torch.no_grad()
def test_the_converted_network_computes_the_same(tmp_path):
    torch.manual_seed(0)
    pixels = torch.randint(256, (2, 3, 64, 96), dtype=torch.uint8)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    state, expected = published((pixels.flip(1) / 255 - mean) / std)
    torch.save({f'module.{key}': value for key, value in state.items()}, tmp_path / 'official.pt')
    assert main(['convert', str(tmp_path / 'official.pt'), str(tmp_path / 'ours.pth')]) == 0

    model = load_model(tmp_path / 'ours.pth', 'cpu')
    out = model.head(*(model.encode(model.data_preprocessor.normalize(frame[None])) for frame in pixels))
    torch.testing.assert_close(torch.cat([out['classes'].sigmoid(), out['deltas']], 2)[0], expected)
