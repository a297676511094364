"""What adapts MMEngine's stock runner: hooks, wrappers and checkpoints. Importing it registers them."""

from mmlt.engine import checkpoint, distributed, hooks, precision

__all__ = ['checkpoint', 'distributed', 'hooks', 'precision']
