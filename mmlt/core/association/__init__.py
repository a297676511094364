"""Turning each frame's detections into tracks."""

from mmlt.core.association.advice import Advice
from mmlt.core.association.base import ASSOCIATORS, Associator, register_associator, setting
from mmlt.core.association.settings import build_associator, search_space, with_type

__all__ = [
    'ASSOCIATORS',
    'Advice',
    'Associator',
    'build_associator',
    'register_associator',
    'search_space',
    'setting',
    'with_type',
]
