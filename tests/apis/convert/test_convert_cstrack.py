"""The published network, written out layer by layer under its own names, against the converted one."""

import pytest
import torch
import torch.nn.functional as F

from mmlt.apis.convert import cstrack
from mmlt.cli import main
from mmlt.core.errors import MmltError
from mmlt.engine.checkpoint import load_model


class Published:
    """Draws each weight when it is first used, and records it in ``state``."""

    def __init__(self):
        self.state = {}

    def weight(self, name, *shape, mean=0.0):
        spread = 0.1 if len(shape) == 1 else (3 / torch.Size(shape[1:]).numel()) ** 0.5
        key = f'model.{name}'
        if key not in self.state:
            self.state[key] = torch.empty(shape).uniform_(mean - spread, mean + spread)
        return self.state[key]

    def bare(self, name, x, width, kernel=1, stride=1, bias=False):
        bias = self.weight(f'{name}.bias', width) if bias else None
        return F.conv2d(
            x, self.weight(f'{name}.weight', width, x.shape[1], kernel, kernel), bias, stride, kernel // 2
        )

    def norm(self, name, x):
        parts = dict(running_mean=0, running_var=1, weight=1.2, bias=0)
        values = [self.weight(f'{name}.{part}', x.shape[1], mean=mean) for part, mean in parts.items()]
        self.state[f'model.{name}.num_batches_tracked'] = torch.tensor(5)
        return F.leaky_relu(F.batch_norm(x, *values, eps=1e-3), 0.1)

    def conv(self, name, x, width, kernel=1, stride=1):
        return self.norm(f'{name}.bn', self.bare(f'{name}.conv', x, width, kernel, stride))

    def csp(self, name, x, width, depth=3):
        half = width // 2
        y = self.conv(f'{name}.cv1', x, half)
        for i in range(depth):
            z = self.conv(f'{name}.m.{i}.cv2', self.conv(f'{name}.m.{i}.cv1', y, half), half, 3)
            y = y + z if name in (2, 4, 6) else z
        joined = torch.cat([self.bare(f'{name}.cv3', y, half), self.bare(f'{name}.cv2', x, half)], 1)
        return self.conv(f'{name}.cv4', self.norm(f'{name}.bn', joined), width)

    def ccn(self, name, x):
        pooled = F.adaptive_avg_pool2d(x, (6, 10))
        views = [self.bare(f'{name}.c_attention{i}.0', pooled, x.shape[1], 3, bias=True) for i in (1, 2)]
        views = [F.leaky_relu(F.instance_norm(view), 0.3)[0].flatten(1) for view in views]
        for i, (own, other) in enumerate([views, views[::-1]], 1):
            share = self.weight(f'{name}.w{i}', 1, mean=0.3 * i)
            mix = share * (own @ own.T).softmax(1) + (1 - share) * (own @ other.T).softmax(1)
            yield x + torch.einsum('oc,bchw->bohw', mix, x)

    def saan(self, maps):
        scales = []
        for level, x in enumerate(maps):
            name, s = f'27.proj{level + 1}', 2**level
            x = self.conv(f'{name}.0', x, 256, 3)
            if level:
                x = F.conv_transpose2d(
                    x, self.weight(f'{name}.1.weight', 256, 1, 2 * s, 2 * s), None, s, s // 2, groups=256
                )
            gate = f'{name}.{2 if level else 1}'
            y = self.conv(f'{gate}.conv_s.0', x, 64)
            y = torch.cat([y.mean(1, keepdim=True), y.amax(1, keepdim=True)], 1)
            scales.append(x * (1 + self.bare(f'{gate}.s_attention', y, 1, 7).sigmoid()))
        x, name, logits = torch.cat(scales, 1), '27.node.0.c_attention', 0
        for pooled in x.mean((2, 3)), x.amax((2, 3)):
            y = F.conv1d(pooled[:, None], self.weight(f'{name}.0.weight', 1, 1, 3), padding=1)
            y = F.layer_norm(
                y,
                (1, 768),
                self.weight(f'{name}.1.weight', 1, 768, mean=1),
                self.weight(f'{name}.1.bias', 1, 768),
            )
            logits += F.linear(F.leaky_relu(y, 0.3), self.weight(f'{name}.3.weight', 768, 768))
        x = self.conv('27.node.1', x * (1 + logits.sigmoid().view(1, 768, 1, 1)), 256, 3)
        return self.bare('27.node.2', x, 512, bias=True)

    def __call__(self, image):
        phases = torch.cat(
            [image[..., row::2, column::2] for row, column in [(0, 0), (1, 0), (0, 1), (1, 1)]], 1
        )
        x2 = self.csp(2, self.conv(1, self.conv('0.conv', phases, 64, 3), 128, 3, 2), 128)
        x4 = self.csp(4, self.conv(3, x2, 256, 3, 2), 256, 9)
        x6 = self.csp(6, self.conv(5, x4, 512, 3, 2), 512, 9)
        x8 = self.conv('8.cv1', self.conv(7, x6, 1024, 3, 2), 512)
        x8 = self.conv(
            '8.cv2', torch.cat([x8, *(F.max_pool2d(x8, k, 1, k // 2) for k in (5, 9, 13))], 1), 1024
        )
        x10 = self.conv(10, self.csp(9, x8, 1024), 512)
        x14 = self.conv(14, self.csp(13, torch.cat([F.interpolate(x10, scale_factor=2), x6], 1), 512), 256)
        p3 = self.csp(17, torch.cat([F.interpolate(x14, scale_factor=2), x4], 1), 256)
        p4 = self.csp(20, torch.cat([self.conv(18, p3, 256, 3, 2), x14], 1), 512)
        p5 = self.csp(23, torch.cat([self.conv(21, p4, 512, 3, 2), x10], 1), 1024)
        detection, identity = zip(self.ccn(24, p3), self.ccn(25, p4), self.ccn(26, p5), strict=True)
        return [self.bare(f'28.m.{i}', x, 18, bias=True) for i, x in enumerate(detection)], self.saan(
            identity
        )


@torch.no_grad()
def test_the_converted_network_computes_the_same(tmp_path):
    torch.manual_seed(0)
    published, pixels = Published(), torch.randint(256, (1, 3, 64, 128), dtype=torch.uint8)
    logits, embeddings = published(pixels.flip(1) / 255)
    anchors = torch.arange(1.0, 19).view(3, 1, 3, 1, 1, 2)
    extras = {
        'model.28.anchor_grid': anchors,
        'model.28.anchors': anchors / 8,
        'model.28.k': torch.tensor([10.0]),
    }
    torch.save({'model': published.state | extras}, tmp_path / 'official.pt')
    assert main(['convert', str(tmp_path / 'official.pt'), str(tmp_path / 'ours.pth')]) == 0

    model = load_model(tmp_path / 'ours.pth', 'cpu')
    features = model.encode(model.data_preprocessor.normalize(pixels))
    torch.testing.assert_close(model.head(features), logits, atol=2e-3, rtol=2e-3)
    torch.testing.assert_close(
        model.head.embed(features[-1].movedim(1, -1)), embeddings.movedim(1, -1), atol=2e-3, rtol=2e-3
    )
    assert model.head.anchors.flatten().equal(anchors.flatten())
    assert 'embeddings' in model.decode(features)


def test_another_decoding_is_refused():
    with pytest.raises(MmltError, match='k = 10'):
        cstrack.convert({'model.28.k': torch.tensor([2.0])})
