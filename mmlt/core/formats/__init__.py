"""MOTChallenge-style files: finding sequences, reading their rows and writing results."""

from mmlt.core.formats.reader import find_sequences
from mmlt.core.formats.results import ResultWriter, find_results, read_detections, read_results, write_results
from mmlt.core.formats.submission import write_submission

__all__ = [
    'ResultWriter',
    'find_results',
    'find_sequences',
    'read_detections',
    'read_results',
    'write_results',
    'write_submission',
]
