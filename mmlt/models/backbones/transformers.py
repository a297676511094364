"""A pretrained ``transformers`` object detector as the trunk of a tracker."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import torch
from mmengine.device import get_device
from mmengine.model import BaseModule
from torch import Tensor, nn
from torchvision.ops import box_convert

from mmlt.core.errors import MmltError
from mmlt.ops.borders import find_picture, rolled, top_left_mask
from mmlt.registry import MODELS

logger = logging.getLogger(__name__)

#: The families whose convolutional backbone gives a list of stages, from which embeddings can be read.
FAMILIES = 'conditional_detr', 'd_fine', 'deformable_detr', 'detr', 'rt_detr', 'rt_detr_v2'
#: Those that learnt from pictures at the top left of a masked padding, and give boxes as fractions of those.
_MASK_PADDING = 'conditional_detr', 'deformable_detr', 'detr'

_COCO_NAMES = {'pedestrian': 'person', 'people': 'person'}
_BEFORE_THE_DECODER = 'input_projection', 'input_proj', 'encoder_input_proj', 'encoder'


class Found(NamedTuple):
    """What the detector makes of a batch.

    Attributes:
        stages: The maps of its convolutional backbone, finest first, each (B, C, h, w).
        scores: (B, Q, classes) for each of its Q queries.
        boxes: (B, Q, 4) xyxy, as fractions of the frame's width and height.
        loss: Its own training loss, if it was given the truth.
    """

    stages: list[Tensor]
    scores: Tensor
    boxes: Tensor
    loss: Tensor | None


@MODELS.register_module()
class TransformersDetector(BaseModule):
    """DETR, RT-DETR, D-FINE or another of the `FAMILIES`, trained by its own loss.

    It keeps its pretrained classifier. A class that has the name of one of the detector's labels uses that
    label's output, and so is detected from the first step. Any other class retrains an unused output.

    Example:
        >>> model = dict(backbone=dict(type='TransformersDetector', name='facebook/detr-resnet-50'))

    Args:
        name: A hub name, or a folder that ``save_pretrained`` wrote.
        classes: The names of the classes. The tracker passes its own.
        pretrained: Have ``init_weights``, which only training calls, read the weights.
        frozen: Train only the decoder and the predictors. By default that is done on a CPU, and a GPU trains
            everything.
        architecture: The contents of its ``config.json``, to use in place of looking up ``name``.
            Checkpoints store it.

    Attributes:
        out_channels: The width of each of the backbone's stages.
        normalization: The ``mean`` and ``std`` that the pretrained weights expect, on the 0-255 scale.
    """

    rows: Tensor

    def __init__(
        self,
        name: str,
        classes: Sequence[str],
        pretrained: bool | None = True,
        frozen: bool | None = None,
        architecture: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.name = str(Path(name).expanduser()) if name.startswith('~') else name
        self.pretrained = pretrained
        self.frozen = get_device() != 'cuda' if frozen is None else frozen
        if architecture is None:
            config, processor = _pretrained().read_description(self.name)
            architecture = json.loads(config.to_json_string(use_diff=False))
            self.normalization = _normalization_of(processor)
        if architecture.get('model_type') not in FAMILIES:
            raise MmltError(
                f'{name} is a {architecture.get("model_type")}, which mmlt can track with but cannot train. '
                f'Choose one of these kinds: {", ".join(FAMILIES)}.'
            )
        self.architecture = dict(architecture)
        self.convolutions, self.transformer = _split(_pretrained().build_untrained(architecture, name))
        self.out_channels: list[int] = list(self.convolutions.intermediate_channel_sizes)
        labels = self.transformer.config.id2label
        self.register_buffer('rows', torch.tensor(_rows_for(classes, labels, name)), persistent=False)
        for part in self._frozen_parts():
            part.requires_grad_(False)

    def init_weights(self) -> None:
        """Load the pretrained weights, if they are wanted."""
        if self.pretrained:
            convolutions, transformer = _split(_pretrained().load_pretrained(self.name)[0])
            self.convolutions.load_state_dict(convolutions.state_dict())
            self.transformer.load_state_dict(transformer.state_dict())
        logger.info(f'Training {"the decoder" if self.frozen else "all"} of {self.name}.')

    def train(self, mode: bool = True) -> Self:
        """Set the mode. These detectors were trained with the statistics of their backbones frozen."""
        super().train(mode)
        for part in self.convolutions, *self._frozen_parts():
            part.eval()
        return self

    def forward(self, images: Tensor, truth: Sequence[tuple[Tensor, Tensor]] | None = None) -> Found:
        """Run on normalised (B, 3, H, W) images.

        DETR takes a letterbox's border for its own padding, and then misplaces every box. So it is shown the
        picture where it expects one, and its results are moved back.

        Args:
            images: The batch.
            truth: For each image, its (N, 4) boxes as in `Found` and their (N,) classes.
        """
        if self.architecture['model_type'] not in _MASK_PADDING:
            return self._detect(images, torch.ones_like(images[:, 0]), truth)
        corner, size = find_picture(images)
        mask = top_left_mask(images, size)
        shift, scale = corner.repeat(1, 2)[:, None], size.repeat(1, 2)[:, None]  # (B, 1, 4), as boxes are
        if truth is not None:
            truth = [((boxes - shift[i]) / scale[i], classes) for i, (boxes, classes) in enumerate(truth)]
        found = self._detect(rolled(images, corner) * mask[:, None], mask, truth)
        stages = [rolled(stage, -corner) for stage in found.stages]
        return found._replace(stages=stages, boxes=shift + scale * found.boxes)

    def _detect(self, images: Tensor, mask: Tensor, truth: Sequence[tuple[Tensor, Tensor]] | None) -> Found:
        """Run the detector as it is.

        The convolutions follow any autocast. The rest is in float32, because bfloat16 can tell only about 256
        positions across a frame apart.
        """
        stages = self.convolutions(images, mask)
        labels = None if truth is None else [self._labels(*objects) for objects in truth]
        token = _STAGES.set([(stage.float(), stage_mask) for stage, stage_mask in stages])
        try:
            with torch.autocast(images.device.type, enabled=False):
                outputs = self.transformer(pixel_values=images.float(), pixel_mask=mask, labels=labels)
        finally:
            _STAGES.reset(token)
        has_no_object_logit = outputs.logits.shape[-1] > self.transformer.config.num_labels
        scores = outputs.logits.softmax(-1) if has_no_object_logit else outputs.logits.sigmoid()
        boxes = box_convert(outputs.pred_boxes, 'cxcywh', 'xyxy')
        return Found([stage for stage, _ in stages], scores[..., self.rows], boxes, outputs.loss)

    def _labels(self, boxes: Tensor, classes: Tensor) -> dict[str, Tensor]:
        """One image's truth as transformers takes it. A centre or a size can only be from 0 to 1."""
        return {'boxes': box_convert(boxes, 'xyxy', 'cxcywh').clamp(0, 1), 'class_labels': self.rows[classes]}

    def _frozen_parts(self) -> list[nn.Module]:
        if not self.frozen:
            return []
        parts = dict(self.transformer.model.named_children())
        return [self.convolutions, *(parts[name] for name in _BEFORE_THE_DECODER if name in parts)]


_STAGES: ContextVar[list[tuple[Tensor, Tensor]]] = ContextVar('stages')


class _ComputedStages(nn.Module):
    """Replaces a detector's backbone, and returns the stages that this thread has already computed."""

    def forward(self, images: Tensor, mask: Tensor) -> list[tuple[Tensor, Tensor]]:
        return _STAGES.get()


def _split(detector: Any) -> tuple[Any, Any]:
    """A detector's convolutional backbone, and the rest of it.

    Embeddings need the backbone's stages, and the two parts run in different precisions. transformers has no
    public way to get the stages from a detector or to pass them in, so the backbone is taken out.
    """
    convolutions, detector.model.backbone = detector.model.backbone, _ComputedStages()
    _pretrained().use_ordinary_batch_norm(convolutions)
    return convolutions, detector


def _rows_for(classes: Sequence[str], labels: Mapping[int, str], name: str) -> list[int]:
    """Each class's row in the detector's classifier."""
    if len(classes) > len(labels):
        raise MmltError(
            f'{name} tells {len(labels)} classes apart, and the data has {len(classes)}. Choose some in '
            'model.classes, or train a FairMOT.'
        )
    free = {row: str(label).lower() for row, label in sorted(labels.items())}
    namesakes: dict[str, int] = {}
    for own in classes:
        names = own.lower(), _COCO_NAMES.get(own.lower())
        if (row := next((row for row, label in free.items() if label in names), None)) is not None:
            namesakes[own] = row
            del free[row]
    return [namesakes[own] if own in namesakes else free.popitem()[0] for own in classes]


def _normalization_of(processor: Any) -> dict[str, list[float]]:
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    return {'mean': [255.0 * value for value in mean], 'std': [255.0 * value for value in std]}


def _pretrained() -> ModuleType:
    """transformers takes seconds to import its models, which only this backbone needs."""
    from mmlt.inference.engines import pretrained

    return pretrained
