"""FairMOT's head: a heat map of centres, with boxes and embeddings read at single cells."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.core.jit import compiled
from mmlt.models.losses.iou import complete_iou
from mmlt.models.targets import Targets
from mmlt.ops.candidates import best_candidates
from mmlt.ops.patches import gather_patches
from mmlt.registry import MODELS


@compiled()
def draw_peaks(heatmap: np.ndarray, peaks: np.ndarray, sizes: np.ndarray) -> None:
    """Draw a Gaussian for each object, with CenterNet's radius at an overlap of 0.7.

    Args:
        heatmap: (B, C, H, W), changed in place. Overlaps take the maximum.
        peaks: (M, 4) integer indices into it.
        sizes: (M, 2) widths and heights in cells.
    """
    for index in range(len(peaks)):
        image, label, row, col = peaks[index]
        w, h = math.ceil(sizes[index, 0]), math.ceil(sizes[index, 1])
        radius = int(math.sqrt(0.49 * (h + w) ** 2 + 0.84 * h * w) - 0.7 * (h + w))
        spread = 2 * ((2 * radius + 1) / 6) ** 2
        plane = heatmap[image, label]
        for y in range(max(row - radius, 0), min(row + radius + 1, plane.shape[0])):
            for x in range(max(col - radius, 0), min(col + radius + 1, plane.shape[1])):
                plane[y, x] = max(plane[y, x], math.exp(-((y - row) ** 2 + (x - col) ** 2) / spread))


def peak_focal_loss(logits: Tensor, heatmap: Tensor) -> Tensor:
    """CenterNet's focal loss, over the number of peaks."""
    p = logits.float().sigmoid().clamp(1e-4, 1 - 1e-4)
    peak = heatmap == 1
    each = torch.where(peak, (1 - p) ** 2 * p.log(), (1 - heatmap) ** 4 * p**2 * torch.log1p(-p))
    return -each.sum() / peak.sum().clamp(min=1)


def local_maxima(logits: Tensor) -> Tensor:
    """The mask of the cells of a float32 (B, C, H, W) map that are the highest of their 3x3 neighbourhood.

    Logits from half precision often tie, and both cells of a tie would be reported as objects. So each cell
    gains a trace that depends on whether its row and its column are odd, which no two neighbours share.
    """
    rows = torch.arange(logits.shape[2], device=logits.device)
    columns = torch.arange(logits.shape[3], device=logits.device)
    ranked = logits + 1e-5 * (2 * (rows[:, None] % 2) + columns % 2)
    return ranked == F.max_pool2d(ranked, 3, 1, 1)


def patches_at(features: Tensor, cells: Tensor) -> Tensor:
    """The (M, C, 3, 3) patches at (M, 4) indices into the heat map: image, class, row and column."""
    return gather_patches(features, cells[:, 0], cells[:, 2], cells[:, 3])


class Branch(nn.Sequential):
    """A 3x3 convolution, ReLU and a 1x1 convolution, on a whole map or at chosen cells."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, bias: float = 0.0) -> None:
        hidden = nn.Conv2d(in_channels, hidden_channels, 3, padding=1)
        output = nn.Conv2d(hidden_channels, out_channels, 1)
        output.bias = nn.Parameter(torch.full((out_channels,), float(bias)))
        super().__init__(hidden, nn.ReLU(inplace=True), output)

    def at(self, patches: Tensor) -> Tensor:
        """(M, C, 3, 3) patches to the (M, out) values at their centres, in fp32."""
        weight, bias, last_weight, last_bias = self.parameters()
        hidden = F.linear(patches.flatten(1), weight.flatten(1), bias).relu()
        with torch.autocast(patches.device.type, enabled=False):
            return F.linear(hidden.float(), last_weight.flatten(1).float(), last_bias.float())


@MODELS.register_module()
class CenterHead(nn.Module):
    """The published head. Only the heat map is dense: the other three branches run where they are read.

    Args:
        num_classes: Channels of the heat map.
        in_channels: Width of the neck's map.
        hidden_channels: Width inside each branch.
        embed_dim: Length of an embedding.
        stride: Input pixels a cell.
        max_detections: Peaks decoded in each frame. Training has no such cap.
        heatmap_bias: The logit of a centre before training.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int = 64,
        hidden_channels: int = 256,
        embed_dim: int = 128,
        stride: int = 4,
        max_detections: int = 500,
        heatmap_bias: float = -2.19,
    ) -> None:
        super().__init__()
        self.stride = stride
        self.max_detections = max_detections
        self.hm = Branch(in_channels, hidden_channels, num_classes, bias=heatmap_bias)
        self.wh = Branch(in_channels, hidden_channels, 4)
        self.reg = Branch(in_channels, hidden_channels, 2)
        self.id = Branch(in_channels, hidden_channels, embed_dim)

    def decode(self, maps: Sequence[Tensor]) -> dict[str, Tensor]:
        """The highest 3x3 local maxima of the neck's one (B, C, H, W) map, as the columns of `Detections`."""
        (features,) = maps
        batch, _, height, width = features.shape
        logits = self.hm(features).float()
        scores = (logits.sigmoid() * local_maxima(logits)).flatten(1)
        scores, places = best_candidates(scores, self.max_detections)
        images = torch.arange(batch, device=features.device)[:, None].expand_as(places).flatten()
        rows, cols = (places // width % height).flatten(), (places % width).flatten()
        patches = gather_patches(features, images, rows, cols)
        boxes = self._boxes(patches, torch.stack([cols, rows], 1)) * self.stride
        return {
            'boxes': boxes.view(batch, -1, 4),
            'scores': scores,
            'labels': places // (height * width),
            'embeddings': F.normalize(self.id.at(patches)).view(*places.shape, -1),
        }

    def loss(self, features: Tensor, targets: Targets) -> tuple[dict[str, Tensor], Tensor]:
        """The terms of the detection loss, and the (M, D) embeddings at the boxes' centres.

        Args:
            features: (B, C, H, W).
            targets: On the host, where the heat map is drawn while the device runs the network.
        """
        logits = self.hm(features)
        boxes, centres, peaks = self._on_the_map(targets, features)
        heatmap = torch.zeros(logits.shape, pin_memory=features.is_cuda)
        draw_peaks(heatmap.numpy(), peaks.numpy(), (boxes[:, 2:] - boxes[:, :2]).numpy())

        on_host = heatmap, peaks, centres, boxes
        heatmap, peaks, centres, boxes = (t.to(features.device, non_blocking=True) for t in on_host)
        patches = patches_at(features, peaks)
        losses = {'heatmap': peak_focal_loss(logits, heatmap), **self._box_losses(patches, centres, boxes)}
        return losses, self.id.at(patches)

    def _on_the_map(self, targets: Targets, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The (M, 4) boxes and (M, 2) centres in cells, and the (M, 4) indices of their heat map's peaks."""
        boxes = targets.boxes / self.stride
        last_cell = torch.tensor([features.shape[3], features.shape[2]]) - 1
        centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).clamp(min=0).minimum(last_cell)
        peaks = torch.column_stack([targets.images, targets.labels, centres.long().flip(1)])
        return boxes, centres, peaks

    def _distances(self, patches: Tensor) -> Tensor:
        """(M, 4) from the centre to the left, top, right and bottom, in cells."""
        return self.wh.at(patches)

    def _boxes(self, patches: Tensor, cells: Tensor) -> Tensor:
        centres, distances = cells + self.reg.at(patches), self._distances(patches)
        return torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], 1)

    def _box_losses(self, patches: Tensor, centres: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        distances = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1)
        return {
            'size': 0.1 * _mean((self._distances(patches) - distances).abs()),
            'offset': _mean((self.reg.at(patches) - centres.frac()).abs()),
        }


@MODELS.register_module()
class IoUCenterHead(CenterHead):
    """`CenterHead` with sizes on a log scale and a CIoU loss, so that small and large boxes count alike."""

    def _distances(self, patches: Tensor) -> Tensor:
        return 4 * self.wh.at(patches).clamp(max=8).exp()

    def _box_losses(self, patches: Tensor, centres: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        return {'box': 2 * _mean(1 - complete_iou(self._boxes(patches, centres.floor()), boxes))}


def _mean(values: Tensor) -> Tensor:
    """The mean, or a 0 that stays in the graph when there are no values."""
    return values.sum() / max(values.numel(), 1)
