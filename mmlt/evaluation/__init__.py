"""Metrics for MMEngine's validation and test loops."""

from mmlt.evaluation.metric import MOTMetric

__all__ = ['MOTMetric']
