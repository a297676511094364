"""The tensor program that inference runs, captures as a CUDA graph, and exports."""

from typing import Any

import torch
from torch import Tensor, nn

from mmlt.inference.engines.network import Settings
from mmlt.ops.fold import fold_batch_norm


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
