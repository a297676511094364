"""Settings that differ from sequence to sequence, and the paper's values for the benchmarks."""

import logging
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from mmlt.core.camera import is_moving
from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence

logger = logging.getLogger(__name__)

PAPER_CAMERAS = {
    **dict.fromkeys(['MOT1[67]-0[249]*', 'MOT20-0[1235]*'], 'stationary'),
    **dict.fromkeys(['MOT1[67]-05*', 'MOT1[67]-1[013]*'], 'moving'),
    **dict.fromkeys(
        ['ADL-Rundle-6', 'KITTI-17', 'PETS09-S2L1', 'TUD-Campus', 'TUD-Stadtmitte', 'Venice-2'], 'stationary'
    ),
    **dict.fromkeys(['ADL-Rundle-8', 'ETH-Bahnhof', 'ETH-Pedcross2', 'ETH-Sunnyday', 'KITTI-13'], 'moving'),
}
PAPER_PROMPTS = {'MOT1[67]-11*': 'A mall with no pedestrians'}
STREET_PROMPT = 'A street with no pedestrians'
NO_PEOPLE = 'people, person, pedestrian, crowd'

_PEOPLE = {'pedestrian', 'pedestrians', 'person', 'people'}


def value_for(name: str, setting: Any) -> Any:
    """A sequence's value: the setting itself, or a mapping's entry under the first pattern that matches."""
    if isinstance(setting, Mapping):
        return next(
            (v for pattern, v in setting.items() if pattern == name or fnmatchcase(name, pattern)), None
        )
    return setting


def camera_of(sequence: VideoSequence, setting: str | Mapping[str, str] | None = None) -> str:
    """``'stationary'`` or ``'moving'``: as set, else as the paper labels it, else as measured."""
    camera = value_for(sequence.name, setting) or value_for(sequence.name, PAPER_CAMERAS)
    if camera is None:
        camera = 'moving' if is_moving(sequence) else 'stationary'
        logger.info('%s: the camera measures as %s. Set `camera` if that is wrong.', sequence.name, camera)
    if camera not in ('stationary', 'moving'):
        raise MmltError(f"{sequence.name}: camera must be 'stationary' or 'moving', not {camera!r}.")
    return camera


def prompt_of(sequence: VideoSequence, setting: str | Mapping[str, str] | None = None) -> str:
    """DVA's description of a scene: as set, else the paper's for people, else one from the class names."""
    if prompt := value_for(sequence.name, setting):
        return prompt
    if _tracks_only_people(sequence):
        return value_for(sequence.name, PAPER_PROMPTS) or STREET_PROMPT
    if not (words := _class_words(sequence)):
        raise MmltError(
            f'{sequence.name}: its classes are only numbers, so DVA cannot be told what not to paint. '
            "Name them in gt/labels.txt, or set `prompts` and the stylizer's `negative_prompt`."
        )
    return 'An empty scene with ' + ', '.join(f'no {word}' for word in words)


def negative_prompt_of(sequence: VideoSequence) -> str:
    """What DVA must not paint into a scene, because it would have no label: the data's classes."""
    return NO_PEOPLE if _tracks_only_people(sequence) else ', '.join(_class_words(sequence))


def _class_words(sequence: VideoSequence) -> list[str]:
    return [name.replace('_', ' ') for name in sequence.classes if not name.isdecimal()]


def _tracks_only_people(sequence: VideoSequence) -> bool:
    return all(name.lower() in _PEOPLE for name in sequence.classes)


def check_fraction(**settings: float) -> None:
    """Refuse any setting outside [0, 1]."""
    for name, value in settings.items():
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise MmltError(f'{name} must be a number from 0 to 1, not {value!r}.')
