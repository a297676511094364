"""Embeddings that keep what an object looks like, however few identities there were to train on."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.ops.patches import gather_cells
from mmlt.registry import MODELS

_PIXEL_GRID = 24, 8  # rows and columns read in each box
_FEATURE_GRID = 8, 4

# From RGB to lightness, red against green, and yellow against blue. Clothes are mostly dull, so the last two
# are stretched.
_OPPONENT_COLOURS = (1 / 3, 1 / 3, 1 / 3), (3.0, -3.0, 0.0), (1.5, 1.5, -3.0)
_MEAN_LEVEL, _LEVEL_SPREAD = 92.0, 58.0  # of people's pixels, on the 0-255 scale


class Views(NamedTuple):
    """A batch of frames at three depths of the network, each (B, C, h, w).

    Attributes:
        pixels: RGB on the 0-255 scale, at the input size.
        shallow: The first of the backbone's stages.
        deep: The first of the neck's maps.
    """

    pixels: Tensor
    shallow: Tensor
    deep: Tensor


@MODELS.register_module()
class AppearanceHead(nn.Module):
    """Joins a tracker's own embedding with the colours and the texture inside the box.

    An embedding that is read from the neck learns to classify the training identities, and with few of them
    it generalises poorly to new ones. This head adds two cues of low-level appearance, each pooled over
    horizontal stripes of the box: a histogram over learnt colours, and the backbone's first stage. It reads
    a fixed number of points in each box, and sends no gradient into the backbone.

    Example:
        >>> model = dict(appearance_head=dict(type='AppearanceHead'))

    Args:
        in_channels: Width of the backbone's first stage. The tracker sets it.
        stripes: How many there are, from the top of the box to its bottom.
        bins: Length of each cue in each stripe.
        texture_weight: The texture's weight in the embedding, relative to the colours'.
        own_weight: The same for the tracker's own embedding.

    Attributes:
        added_dim: How much longer the embedding becomes.
    """

    def __init__(
        self,
        in_channels: int,
        stripes: int = 4,
        bins: int = 32,
        texture_weight: float = 0.6,
        own_weight: float = 0.35,
    ) -> None:
        super().__init__()
        self.texture_weight, self.own_weight = texture_weight, own_weight
        self.added_dim = 2 * stripes * bins
        self.to_opponent = nn.Parameter(torch.tensor(_OPPONENT_COLOURS))
        self.palette = nn.Parameter(torch.randn(bins, 3))
        self.log_sharpness = nn.Parameter(torch.tensor(1.2))
        self.colour_stripes = _Stripes(stripes, _PIXEL_GRID)
        # The large eps keeps the noise of nearly empty bins from being scaled up.
        self.colour_norm = _BatchNorm(stripes * bins, eps=0.05, affine=False)
        self.texture_stripes = _Stripes(stripes, _FEATURE_GRID)
        self.feature_norm = _BatchNorm(stripes * in_channels, affine=False)
        self.to_texture = nn.Linear(in_channels, bins, bias=False)
        nn.init.orthogonal_(self.to_texture.weight)

    def forward(self, views: Views, images: Tensor, boxes: Tensor, own: Tensor) -> Tensor:
        """(M, D + ``added_dim``) unit embeddings.

        Args:
            views: The frames.
            images: (M,) the index of each box's frame.
            boxes: (M, 4) in input pixels.
            own: (M, D) the tracker's embeddings of the boxes.
        """
        boxes = as_fractions(boxes, views.pixels)
        with torch.autocast(own.device.type, enabled=False):
            colours = self._colours(read_grids(views.pixels, images, boxes, _PIXEL_GRID))
            texture = self._texture(read_grids(views.shallow.detach(), images, boxes, _FEATURE_GRID))
            cues = (1.0, colours), (self.texture_weight, texture), (self.own_weight, own.float())
            return F.normalize(torch.cat([weight * F.normalize(cue) for weight, cue in cues], 1))

    def _colours(self, pixels: Tensor) -> Tensor:
        """(M, P, 3) pixels to the roots of their histograms, whose dot product is Bhattacharyya's."""
        colours = F.linear((pixels - _MEAN_LEVEL) / _LEVEL_SPREAD, self.to_opponent)
        # A pixel is shared among the bins by a softmax of -sharpness |colour - bin|^2. The colour's own
        # square is the same for all bins, which leaves a linear function of the colour.
        sharpness = self.log_sharpness.exp()
        closeness = F.linear(colours, 2 * sharpness * self.palette, -sharpness * self.palette.square().sum(1))
        histograms = self.colour_stripes(closeness.softmax(-1))
        return self.colour_norm((histograms + 1e-4).sqrt().flatten(1))

    def _texture(self, features: Tensor) -> Tensor:
        """(M, P, C) features to their standardised and projected means."""
        means = self.texture_stripes(features)
        return self.to_texture(self.feature_norm(means.flatten(1)).view_as(means)).flatten(1)


def as_fractions(boxes: Tensor, frames: Tensor) -> Tensor:
    """(M, 4) boxes in input pixels, as fractions of the width and height of (B, C, H, W) ``frames``."""
    height, width = frames.shape[2:]
    left, top, right, bottom = boxes.detach().float().unbind(1)
    return torch.stack([left / width, top / height, right / width, bottom / height], 1)


def each_box(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(B, K, 4) boxes as the (B K,) indices of their frames, and (B K, 4)."""
    images = torch.arange(boxes.shape[0], device=boxes.device)[:, None].expand(boxes.shape[:2])
    return images.flatten(), boxes.flatten(0, 1)


def read_grids(maps: Tensor, images: Tensor, boxes: Tensor, grid: tuple[int, int]) -> Tensor:
    """The cells under evenly spaced points in each box.

    Args:
        maps: (B, C, h, w). Channels-last is read without a copy.
        images: (M,) the index of each box's frame.
        boxes: (M, 4) as fractions of the frame's width and height.
        grid: Rows and columns of points.

    Returns:
        (M, rows * columns, C) in float32. A point outside the frame reads the nearest cell.
    """
    height, width = maps.shape[2:]
    left, top, right, bottom = boxes.nan_to_num()[:, :, None].unbind(1)
    down, across = (_midpoints(count, maps.device) for count in grid)
    rows = ((top + (bottom - top) * down) * height).clamp(0, height - 1).long()
    columns = ((left + (right - left) * across) * width).clamp(0, width - 1).long()
    return gather_cells(maps, images, rows, columns).flatten(1, 2).float()


def _midpoints(count: int, device: torch.device | None = None) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) / count


class _Stripes(nn.Module):
    """Learnt weighted means over a grid. They start as overlapping stripes that favour the box's middle."""

    def __init__(self, count: int, grid: tuple[int, int]) -> None:
        super().__init__()
        from_stripe = (_midpoints(grid[0]) - _midpoints(count)[:, None]) * count / 0.45
        from_middle = (_midpoints(grid[1]) - 0.5) / 0.225
        self.logits = nn.Parameter(-(from_stripe[:, :, None] ** 2 + from_middle**2).flatten(1) / 2)

    def forward(self, values: Tensor) -> Tensor:
        """(M, P, C) to (M, stripes, C)."""
        return self.logits.softmax(1) @ values


class _BatchNorm(nn.BatchNorm1d):
    """Falls back on its running statistics in a training batch with fewer than two boxes."""

    def forward(self, values: Tensor) -> Tensor:
        learns = self.training and len(values) > 1
        return F.batch_norm(values, self.running_mean, self.running_var, training=learns, eps=self.eps)
