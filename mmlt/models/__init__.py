"""Networks and their parts. Importing the package registers them."""

import mmlt.registry  # noqa: F401  mmdet's models import only after it
from mmlt.models import backbones, heads, losses, mot, necks, preprocessor

__all__ = ['backbones', 'heads', 'losses', 'mot', 'necks', 'preprocessor']
