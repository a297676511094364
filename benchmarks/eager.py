"""The baseline: the same weights and associator, run as the papers' code runs them.

That is one frame at a time in eager float32, with OpenCV's area filter, torchvision's deformable convolution,
transposed convolutions and dense heads.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.operators import TorchUpsample, TorchvisionDeformConv
from mmlt import Tracker
from mmlt.core.letterbox import Letterbox
from mmlt.engine.checkpoint import load_model
from mmlt.inference.detectors import DetectorOptions
from mmlt.inference.detectors.network import NetworkDetector
from mmlt.inference.engines.network import Loader, Network, Outputs, Settings
from mmlt.models.heads.center import CenterHead
from mmlt.models.mot.base import OnlineTracker
from mmlt.models.targets import Targets
from mmlt.ops.deform_conv import DeformConv
from mmlt.ops.upsample import Upsample


def _decode_densely(head: CenterHead, maps: tuple[Tensor]) -> dict[str, Tensor]:
    (features,) = maps
    heat = head.hm(features).sigmoid()
    scores, places = (heat * (heat == F.max_pool2d(heat, 3, 1, 1))).flatten(1).topk(head.max_detections)
    sides, shifts, embeddings = (b(features).flatten(2)[0].T[places] for b in (head.wh, head.reg, head.id))
    centres = torch.stack([places % heat.shape[3], places // heat.shape[3]], -1) + shifts
    boxes = torch.cat([centres - sides[..., :2], centres + sides[..., 2:]], -1) * head.stride
    labels = torch.zeros_like(places)
    return {'boxes': boxes, 'scores': scores, 'labels': labels, 'embeddings': F.normalize(embeddings, dim=-1)}


def _train_densely(head: CenterHead, features: Tensor, targets: Targets) -> tuple[dict[str, Tensor], Tensor]:
    """The head's losses, at the cost of three more dense maps."""
    losses, embeddings = CenterHead.loss(head, features, targets)
    losses['dense'] = 0 * sum(branch(features).mean() for branch in (head.wh, head.reg, head.id))
    return losses, embeddings


def make_eager(model: OnlineTracker) -> OnlineTracker:
    """Undo mmlt's layout, operators and sparse FairMOT heads, in place."""
    model.to(memory_format=torch.contiguous_format)
    model.backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    for layer in model.modules():
        if isinstance(layer, DeformConv | Upsample):
            layer.__class__ = TorchvisionDeformConv if isinstance(layer, DeformConv) else TorchUpsample
        elif isinstance(layer, CenterHead):
            layer.decode, layer.loss = partial(_decode_densely, layer), partial(_train_densely, layer)
    return model


class _AreaLoader(Loader):
    def read(self, frame: Any, letterbox: Letterbox) -> np.ndarray:
        image = cv2.imread(str(frame)) if isinstance(frame, Path) else frame
        canvas = np.full((*letterbox.input_size[::-1], 3), letterbox.fill[0], np.uint8)
        canvas[letterbox.window] = cv2.resize(image, letterbox.scaled_size, interpolation=cv2.INTER_AREA)
        return canvas


class EagerNetwork(Network):
    """A `Network` with none of mmlt's speed-ups, for a model of one class."""

    def __init__(self, checkpoint: Path, device: str) -> None:
        self.device, self.loader, self.hardware = device, _AreaLoader(), f'{device}, float32'
        self.model = make_eager(load_model(checkpoint, device))
        self.settings = Settings.of(self.model)

    @torch.no_grad()
    def run(
        self, images: np.ndarray, memory: Any, return_images: bool, min_score: float
    ) -> tuple[Callable[[], Outputs], Any]:
        inputs = self.model.data_preprocessor.normalize(torch.from_numpy(images).to(self.device))
        features = self.model.encode(inputs)
        outputs = self._decode(memory or features, features)
        if return_images:
            outputs['images'] = images.transpose(0, 2, 3, 1)
        return lambda: outputs, features if self.model.paired else None

    @torch.no_grad()
    def finish(self, memory: Any) -> Outputs:
        return self._decode(memory, memory)

    def _decode(self, features: Any, following: Any) -> Outputs:
        return {name: value.cpu().numpy() for name, value in self.model.decode(features, following).items()}


def eager_tracker(checkpoint: Path, device: str) -> Tracker:
    """A tracker on `EagerNetwork`. Only its `update` works as the papers' code does, one frame at a time."""
    return Tracker(NetworkDetector(str(checkpoint), DetectorOptions(), EagerNetwork(checkpoint, device)))
