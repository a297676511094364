"""CSTrack's cross-correlation network (CCN), which gives detection and identity their own features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_POOLED_SHAPE = (6, 10)


class _Task(nn.Module):
    """One task's view of a map, and its mix of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # A bias would be removed again by the instance normalisation.
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.own_share = nn.Parameter(torch.tensor([0.5]))

    def describe(self, pooled: Tensor) -> Tensor:
        """Map (B, C, 6, 10) to (B, C, 60), in float32."""
        return F.leaky_relu(F.instance_norm(self.conv(pooled).float()), 0.3).flatten(2)

    def forward(self, x: Tensor, own: Tensor, other: Tensor) -> Tensor:
        # The correlations are unscaled and reach 60, where half precision would distort the softmax.
        with torch.autocast(x.device.type, enabled=False):
            alike, across = (own @ own.mT).softmax(-1), (own @ other.mT).softmax(-1)
            mix = self.own_share * alike + (1 - self.own_share) * across
        cells = x.flatten(2).mT
        return x + (cells @ mix.mT.to(x.dtype)).mT.reshape(x.shape)


class CrossCorrelation(nn.Module):
    """Remixes a map's channels for each task, by how they correlate within the task and with the other."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.detection = _Task(channels)
        self.identity = _Task(channels)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map (B, C, H, W) to a detection map and an identity map of that shape."""
        pooled = F.adaptive_avg_pool2d(x, _POOLED_SHAPE)
        detection, identity = self.detection.describe(pooled), self.identity.describe(pooled)
        return self.detection(x, detection, identity), self.identity(x, identity, detection)
