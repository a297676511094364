"""Annotation and result files: finding sequences, reading their rows and writing tracks."""

from mmlt.core.formats.building import Annotations, build_sequence
from mmlt.core.formats.classes import match_classes
from mmlt.core.formats.coverage import Coverage, tracked_part
from mmlt.core.formats.footage import ImageFootage, VideoFootage
from mmlt.core.formats.locating import find_result_files
from mmlt.core.formats.readers import Reader, Reading, register_reader
from mmlt.core.formats.result_files import ResultFiles
from mmlt.core.formats.results import load_detections, read_detections, read_results
from mmlt.core.formats.search import ReadOptions, find_sequences, holds_sequences, keep_annotated, sequence_of
from mmlt.core.formats.submission import write_submission
from mmlt.core.formats.writers import VideoInfo

__all__ = [
    'Annotations',
    'Coverage',
    'ImageFootage',
    'ReadOptions',
    'Reader',
    'Reading',
    'ResultFiles',
    'VideoFootage',
    'VideoInfo',
    'build_sequence',
    'find_result_files',
    'find_sequences',
    'holds_sequences',
    'keep_annotated',
    'load_detections',
    'match_classes',
    'read_detections',
    'read_results',
    'register_reader',
    'sequence_of',
    'tracked_part',
    'write_submission',
]
