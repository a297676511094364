"""Turning each frame's detections into tracks."""

from mmlt.core.association.base import Associator
from mmlt.core.association.settings import ASSOCIATORS, build_associator, with_type

__all__ = ['ASSOCIATORS', 'Associator', 'build_associator', 'with_type']
