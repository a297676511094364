"""Frames in, from files, folders, cameras and streams, and annotated video out."""

from mmlt.core.video.images import Picture, read_image
from mmlt.core.video.painter import TrackPainter
from mmlt.core.video.sources import Frame, ImageFiles, Source, is_live, open_source
from mmlt.core.video.writer import VideoWriter

__all__ = [
    'Frame',
    'ImageFiles',
    'Picture',
    'Source',
    'TrackPainter',
    'VideoWriter',
    'is_live',
    'open_source',
    'read_image',
]
