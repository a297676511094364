"""Detectors: frames in, `Detections` out. A module here may register one, to be found by its name."""

from mmlt.inference.detectors.base import (
    DETECTORS,
    Detector,
    DetectorOptions,
    Observation,
    VideoDetector,
    load_detector,
    register_detector,
)

__all__ = [
    'DETECTORS',
    'Detector',
    'DetectorOptions',
    'Observation',
    'VideoDetector',
    'load_detector',
    'register_detector',
]
