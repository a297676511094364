"""Checkpoints with random weights that still report a realistic number of boxes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mmlt.core.letterbox import Letterbox
from mmlt.engine.checkpoint import build_model, describe_model, plain
from mmlt.models.heads.center import CenterHead, IoUCenterHead


@torch.no_grad()
def write_untrained(path: Path, config: dict[str, Any], image: np.ndarray, boxes: int) -> Path:
    """Save the model of ``config``, with a threshold that ``boxes`` candidates pass in ``image``."""
    torch.manual_seed(0)
    config = plain(config)
    model = build_model(config).eval()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0  # so that one pass measures the statistics, even if frozen
            layer.bias.fill_(2)  # nearly linear, or rounding errors grow layer by layer
        elif isinstance(layer, nn.Conv2d) and not layer.weight.any():
            layer.weight.normal_(0, 0.1 * layer.weight[0].numel() ** -0.5)
        elif isinstance(layer, CenterHead):
            distances = torch.tensor([3.0, 8.0, 3.0, 8.0])  # from a person's centre to each side, in cells
            layer.wh[-1].bias.copy_((distances / 4).log() if isinstance(layer, IoUCenterHead) else distances)
    pixels = Letterbox(image.shape[1::-1], model.input_size).apply(image)
    inputs = model.data_preprocessor.normalize(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    features = model.encode(inputs)
    threshold = model.eval().decode(features, features)['scores'][0, boxes - 1 : boxes + 1].mean().item()
    config['association']['score_threshold'] = threshold
    if model.paired:
        config['suppression']['score_threshold'] = threshold
    torch.save({'meta': describe_model(config), 'state_dict': model.state_dict()}, path)
    return path
