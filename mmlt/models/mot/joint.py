"""Trackers that learn detection and Re-ID in one network."""

from typing import Any

from mmlt.models.mot.base import OnlineTracker
from mmlt.registry import MODELS


class JointTracker(OnlineTracker):
    """An `OnlineTracker` whose embeddings are trained by a Re-ID head.

    Args:
        reid_head: Config of the identity classifier. Tracking never runs it.
        **kwargs: As for `OnlineTracker`.
    """

    def __init__(self, reid_head: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reid_head = MODELS.build(reid_head)
