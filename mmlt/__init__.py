"""Multi-object tracking for long-tailed data, on OpenMMLab."""

__version__ = '0.1.0'
