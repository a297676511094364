"""Inference in PyTorch: the one path behind ``predict``, the Python API and ``mmlt track``."""

from functools import partial
from typing import TYPE_CHECKING

from mmlt.core import stream
from mmlt.models.runtime.network import TorchNetwork
from mmlt.models.trackers import build_association

if TYPE_CHECKING:
    from mmlt.models.mot.base import OnlineTracker

__all__ = ['Stream', 'TorchNetwork']


class Stream(stream.Stream):
    """Tracks videos with a copy of ``model`` as it is now, on its device."""

    def __init__(self, model: 'OnlineTracker') -> None:
        super().__init__(TorchNetwork(model), partial(build_association, model.association))
