"""Turning each frame's detections into tracks."""

from mmlt.core.association.base import ASSOCIATORS, Associator, register_associator
from mmlt.core.association.settings import build_associator, with_type

__all__ = ['ASSOCIATORS', 'Associator', 'build_associator', 'register_associator', 'with_type']
