"""Annotation and result files: finding sequences, reading their rows and writing tracks."""

from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.footage import ImageFootage, VideoFootage
from mmlt.core.formats.readers import Reader, Reading, register_reader
from mmlt.core.formats.result_files import ResultFiles
from mmlt.core.formats.results import find_results, read_detections, read_results
from mmlt.core.formats.search import ReadOptions, find_sequences, holds_sequences, sequence_of
from mmlt.core.formats.submission import write_submission
from mmlt.core.formats.writers import VideoInfo

__all__ = [
    'Annotations',
    'ImageFootage',
    'ReadOptions',
    'Reader',
    'Reading',
    'ResultFiles',
    'VideoFootage',
    'VideoInfo',
    'build_sequence',
    'find_results',
    'find_sequences',
    'holds_sequences',
    'read_detections',
    'read_results',
    'register_reader',
    'sequence_of',
    'write_submission',
]
