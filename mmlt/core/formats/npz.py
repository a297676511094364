"""Detections from an archive, as `mmlt.apis.associate` takes them."""

from pathlib import Path

import numpy as np

from mmlt.core.formats.results import load_detections
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Detections


def read_npz(path: Path, sequence: VideoSequence, frame_offset: int = 0) -> tuple[np.ndarray, Detections]:
    """One sequence's (N,) ascending frames and its detections."""
    return load_detections(path, sequence, frame_offset)[1:]
