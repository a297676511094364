"""The name under which `mmlt.apis.track` asks whether a folder holds sequences."""

from mmlt.core.formats.search import holds_sequences as find_layouts

__all__ = ['find_layouts']
