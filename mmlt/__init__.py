"""Multi-object tracking for long-tailed data, on OpenMMLab."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmlt.apis.inference import Tracker

__version__ = '0.1.0'
__all__ = ['Tracker']


def __getattr__(name: str) -> object:
    """Import `Tracker` on first use, so that importing any other part of mmlt costs nothing extra."""
    if name == 'Tracker':
        from mmlt.apis.inference import Tracker

        return Tracker
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
