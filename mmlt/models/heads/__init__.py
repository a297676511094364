"""Heads, which turn feature maps into boxes, embeddings and losses."""

from mmlt.models.heads.center import CenterHead as CenterHead
from mmlt.models.heads.center import IoUCenterHead as IoUCenterHead
from mmlt.models.heads.reid import GroupSoftmaxReIDHead as GroupSoftmaxReIDHead
from mmlt.models.heads.reid import SoftmaxReIDHead as SoftmaxReIDHead
