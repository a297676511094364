"""A tracker's errors one by one: where each happens, why, and what it costs.

They come from the scorer's own matches, so they add up to its counts.
"""

from mmlt.core.review.causes import CAUSES, KINDS, Cause
from mmlt.core.review.changes import shared_errors
from mmlt.core.review.events import ClassErrors, Events, find_errors

__all__ = ['CAUSES', 'KINDS', 'Cause', 'ClassErrors', 'Events', 'find_errors', 'shared_errors']
