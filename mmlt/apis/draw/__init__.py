"""Result files drawn on their videos, with the errors marked where there is ground truth."""

from mmlt.apis.draw.run import draw

__all__ = ['draw']
