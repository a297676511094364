"""Backbones."""

from mmlt.models.backbones.timm import TimmBackbone as TimmBackbone
