"""Where and why a tracker fails: a table of its errors, and a page to explore them on."""

from mmlt.apis.review.run import Review, review

__all__ = ['Review', 'review']
