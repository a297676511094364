"""The formats that annotated data comes in. Each module registers one `Reader`."""

from mmlt.core.formats.readers.base import READERS, Reader, Reading, register_reader

__all__ = ['READERS', 'Reader', 'Reading', 'register_reader']
