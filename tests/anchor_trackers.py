"""Narrow versions of CSTrack and CTracker, and targets to give them."""

import torch

from mmlt.apis.config import load_config
from mmlt.models.targets import Targets

_NARROW = {
    'cstrack': [
        'model.backbone.width=4',
        'model.backbone.depths=(1,1,1,1)',
        'model.neck.in_channels=(16,32,64)',
        'model.neck.width=8',
        'model.neck.depth=1',
        'model.head.width=8',
        'model.head.embed_dim=8',
        'model.reid_head.embed_dim=8',
        'model.reid_head.max_identities=1024',
    ],
    'ctracker': [
        'model.backbone.name=test_resnet',
        'model.backbone.pretrained=None',
        'model.neck.in_channels=[48,192,96]',
        'model.neck.out_channels=8',
        'model.head.in_channels=8',
        'model.head.width=8',
        'model.head.depth=1',
    ],
}


def narrow_config(name, *options, data_root=None):
    return load_config(name, data_root, [*_NARROW[name.partition('_')[0]], *options])


def targets(boxes, identities=None, images=None, labels=None):
    """By default all boxes are of class 0, in image 0, and of different identities."""
    zeros = [0] * len(boxes)
    columns = labels or zeros, identities or list(range(len(boxes))), images or zeros
    boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
    return Targets(boxes, *(torch.tensor(column, dtype=torch.int64) for column in columns))
