"""Trackers that learn detection and Re-ID in one network."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from mmlt.models.mot.base import OnlineTracker
from mmlt.registry import MODELS


class JointTracker(OnlineTracker):
    """An `OnlineTracker` whose embeddings are trained by a Re-ID head.

    The other arguments are those of `OnlineTracker`.

    Args:
        reid_head: Config of the identity classifier. Tracking never runs it, so a model that is loaded from
            a checkpoint has None.

    Attributes:
        has_embeddings: False in a loaded model whose data had no identities to learn from.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        neck: dict[str, Any],
        head: dict[str, Any],
        association: Mapping[str, Any],
        input_size: Sequence[int] | None,
        reid_head: dict[str, Any] | None,
        classes: Sequence[str] = ('pedestrian',),
        suppression: Mapping[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            backbone, neck, head, association, input_size, classes, suppression, data_preprocessor, init_cfg
        )
        self.reid_head: Any = None if reid_head is None else MODELS.build(reid_head)
        self.has_embeddings = True

    def decode(
        self, features: Sequence[Tensor], following: Sequence[Tensor] | None = None
    ) -> dict[str, Tensor]:
        """The head's candidates. Embeddings that no identity has trained are left out."""
        candidates = self.head.decode(features)
        if not self.has_embeddings or getattr(self.reid_head, 'num_identities', None) == 0:
            del candidates['embeddings']
        return candidates
