"""The tensor program that inference runs, captures as a CUDA graph, and exports."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mmlt.core.letterbox import padded
from mmlt.inference.engines.exported import FIXED_FORMAT, TRIMMING_FORMAT, Metadata, blank_features
from mmlt.inference.engines.network import Settings
from mmlt.ops.candidates import only_above
from mmlt.ops.fold import fold_batch_norm

#: Tried on a model that takes any size. No stride leaves a side of 1, which a tracer would take as fixed.
_EXAMPLE_SIZE = 384, 256


class Step(nn.Module):
    """A tracker's network from pixels to boxes, on a copy with BatchNorm folded away."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = fold_batch_norm(model).requires_grad_(False)
        self.settings = Settings.of(model)
        self.eval()

    def forward(self, images: Tensor, *previous: Tensor) -> tuple[dict[str, Tensor], tuple[Tensor, ...]]:
        """Run on consecutive frames.

        Args:
            images: (B, 3, H, W) uint8 BGR, letterboxed.
            previous: for a paired model, the features of the frame before, each (1, C, h, w). Without them
                the first frame stands in.

        Returns:
            The model's decoded outputs, which for a paired model are about the frame before each image,
            and the next call's ``previous``.
        """
        features = self.model.encode(self.model.data_preprocessor.normalize(images))
        if not self.settings.paired:
            return self.model.decode(features), ()
        earlier = previous or tuple(level[:1] for level in features)
        if images.shape[0] > 1:
            earlier = tuple(torch.cat([a, b[:-1]]) for a, b in zip(earlier, features, strict=True))
        return self.model.decode(earlier, features), tuple(level[-1:] for level in features)


class FlatStep(nn.Module):
    """`Step` for one frame, as the graph that `mmlt.inference.engines.exported` describes.

    Args:
        model: The tracker.
        trims: Take ``min_score``, and give only about as many candidates as reach it.
        kept: The numbers of the classes to report, which are numbered anew in this order. By default all.

    Attributes:
        levels: The channels and the stride of each feature map that a paired model carries over.
    """

    def __init__(self, model: Any, trims: bool, kept: Sequence[int] | None = None) -> None:
        super().__init__()
        self.step, self.trims, self.seen = Step(model), trims, model.seen_frames
        every_class = list(range(len(model.classes)))
        self.kept = list(kept or every_class)
        self.keeps_all = self.kept == every_class
        self.new_labels = torch.full((len(every_class),), -1)
        self.new_labels[self.kept] = torch.arange(len(self.kept))
        self.levels: list[tuple[int, int]] = []
        if model.paired:
            width, height = padded(model.input_size or _EXAMPLE_SIZE)
            for maps in self.step.model.encode(torch.zeros(1, 3, height, width)):
                # A coarse map's last cell may hang over the edge, so round up to a power of two.
                self.levels.append((maps.shape[1], 2 ** math.ceil(math.log2(width / maps.shape[3]))))
        self.eval()

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        """From the graph's inputs, in the order of `example`, to its outputs."""
        images, *previous = inputs
        min_score = previous.pop(0) if self.trims else None
        with only_above(min_score):
            outputs, features = self.step(images.float(), *previous)  # Many engines can only cast bytes.
        if not self.keeps_all:  # The other classes' candidates stay, with a score of 0.
            labels = self.new_labels[outputs['labels']]
            outputs |= {'scores': outputs['scores'] * (labels >= 0), 'labels': labels.clamp(min=0)}
        return outputs | {f'features_{level}': maps for level, maps in enumerate(features)}

    def metadata(self, input_size: tuple[int, int] | None) -> Metadata:
        """What to store with the graph, if it is traced for ``input_size``."""
        classes = [self.step.settings.classes[number] for number in self.kept]
        settings = replace(self.step.settings, input_size=input_size, classes=classes)
        strides = [stride for _, stride in self.levels]
        version = TRIMMING_FORMAT if self.trims else FIXED_FORMAT
        bfloat16 = all(getattr(part, 'bears_bfloat16', True) for part in self.modules())
        return Metadata(settings, strides, self.seen, version, bfloat16)

    def example(self, input_size: tuple[int, int] | None) -> tuple[dict[str, Tensor], Any]:
        """The inputs to trace with, by their names in the graph, and their ``dynamic_shapes``.

        Without an ``input_size`` the graph is to take any.
        """
        width, height = size = padded(input_size or _EXAMPLE_SIZE)
        inputs = {'images': torch.zeros(1, 3, height, width, dtype=torch.uint8)}
        if self.trims:
            inputs['min_score'] = torch.zeros(1)
        inputs |= {name: torch.from_numpy(maps) for name, maps in blank_features(self.levels, size).items()}
        if input_size:
            return inputs, None
        sides = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
        return inputs, (tuple(None if name == 'min_score' else sides for name in inputs),)
