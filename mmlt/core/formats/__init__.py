"""Annotation and result files: finding sequences, reading their rows and writing tracks."""

from mmlt.core.formats.reader import ReadOptions, find_sequences
from mmlt.core.formats.result_files import ResultFiles
from mmlt.core.formats.results import find_results, read_detections, read_results
from mmlt.core.formats.submission import write_submission
from mmlt.core.formats.writers import VideoInfo

__all__ = [
    'ReadOptions',
    'ResultFiles',
    'VideoInfo',
    'find_results',
    'find_sequences',
    'read_detections',
    'read_results',
    'write_submission',
]
