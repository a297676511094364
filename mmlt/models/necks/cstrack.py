"""CSTrack's neck."""

from collections.abc import Sequence

from torch import Tensor, nn

from mmlt.models.necks.cross_correlation import CrossCorrelation
from mmlt.models.necks.path_aggregation import PathAggregation
from mmlt.models.necks.scale_attention import ScaleAwareAttention
from mmlt.registry import MODELS


@MODELS.register_module()
class CSTrackNeck(nn.Module):
    """Aggregates three stages, splits each between the two tasks, and merges the identity maps.

    Args:
        in_channels: Channels of the stages at strides 8, 16 and 32.
        width: Channels of the finest detection map and of the identity map.
        depth: Bottlenecks in each block of the path aggregation.
    """

    def __init__(self, in_channels: Sequence[int], width: int = 256, depth: int = 3) -> None:
        super().__init__()
        self.pyramid = PathAggregation(in_channels, width, depth)
        self.correlations = nn.ModuleList(map(CrossCorrelation, self.pyramid.out_channels))
        self.attention = ScaleAwareAttention(self.pyramid.out_channels, width)

    def forward(self, stages: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Detection maps with 1, 2 and 4 times ``width`` channels, then the identity map at stride 8."""
        split = [correlate(x) for correlate, x in zip(self.correlations, self.pyramid(stages), strict=True)]
        detection, identity = zip(*split, strict=True)
        return *detection, self.attention(identity)
