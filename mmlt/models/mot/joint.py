"""Trackers that learn detection and Re-ID in one network."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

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

    def decode(
        self, features: Sequence[Tensor], following: Sequence[Tensor] | None = None
    ) -> dict[str, Tensor]:
        """The head's candidates. Embeddings that no identity has trained are left out."""
        candidates = self.head.decode(features)
        if self.reid_head.num_identities == 0:
            del candidates['embeddings']
        return candidates
