"""The default associator. `associator` holds the method, and `model` its fitted constants."""

from mmlt.core.association.fusion.associator import FusionAssociator

__all__ = ['FusionAssociator']
