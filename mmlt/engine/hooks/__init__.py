"""Hooks for the runner."""

from mmlt.engine.hooks.checkpoint import SafeCheckpointHook
from mmlt.engine.hooks.compile import CompileHook
from mmlt.engine.hooks.data import DatasetHook, IdentityHook
from mmlt.engine.hooks.device import DeviceHook
from mmlt.engine.hooks.losses import LossLoggingHook
from mmlt.engine.hooks.pictures import TrackPicturesHook
from mmlt.engine.hooks.progress import ProgressHook
from mmlt.engine.hooks.schedules import TrainingPlateauHook, WarmupHook

__all__ = [
    'CompileHook',
    'DatasetHook',
    'DeviceHook',
    'IdentityHook',
    'LossLoggingHook',
    'ProgressHook',
    'SafeCheckpointHook',
    'TrackPicturesHook',
    'TrainingPlateauHook',
    'WarmupHook',
]
