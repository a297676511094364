"""The formats that tracks are written in. Each module registers one `TrackWriter`."""

from mmlt.core.formats.writers.base import WRITERS, TrackWriter, VideoInfo, register_writer

__all__ = ['WRITERS', 'TrackWriter', 'VideoInfo', 'register_writer']
