"""Losses."""

from mmlt.longtail.group_softmax import GroupSoftmaxLoss
from mmlt.models.losses import identity as identity
from mmlt.registry import MODELS

MODELS.register_module(module=GroupSoftmaxLoss)
