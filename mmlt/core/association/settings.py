"""From settings, which are plain data and may come out of a checkpoint, to an associator."""

import math
from collections.abc import Mapping
from dataclasses import Field, fields
from numbers import Real
from typing import Any

from mmlt.core.association.base import ASSOCIATORS, Associator
from mmlt.core.errors import MmltError

_SHARED = ('score_threshold', 'min_area', 'max_aspect')
_FRACTIONS = ('score', 'score_threshold', 'iou', 'momentum', 'motion_weight')


def build_associator(settings: Mapping[str, Any], fps: float) -> Associator:
    """Make an associator for one video.

    Args:
        settings: ``type``, which defaults to ``fusion``, and any fields of that associator.
        fps: The video's frame rate.

    Raises:
        MmltError: A name is unknown, or a value is out of range.
    """
    options = dict(settings)
    name = options.pop('type', 'fusion')
    associator_type = ASSOCIATORS.named(name)
    if not 0 < fps < math.inf:
        raise MmltError(f'Association needs a positive frame rate, not {fps}.')
    known = {field.name: field for field in fields(associator_type) if field.name != 'fps'}
    for key, value in options.items():
        if key not in known:
            raise MmltError(f'The {name} association has no setting {key!r}. It has {", ".join(known)}.')
        _check(known[key], value)
    return associator_type(fps=fps, **options)


def with_type(settings: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    """Switch to another associator, keeping what describes the detector: its threshold and shape filters."""
    if name is None or name == settings.get('type', 'fusion'):
        return dict(settings)
    return {'type': name, **{key: settings[key] for key in _SHARED if key in settings}}


def _check(field: Field, value: Any) -> None:
    number = isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf
    if field.type is bool:
        valid, wanted = isinstance(value, bool), 'True or False'
    elif field.type is int:
        valid, wanted = number and value == int(value), 'a whole number, 0 or more'
    elif field.name.endswith(_FRACTIONS):
        valid, wanted = number and value <= 1, 'a number from 0 to 1'
    else:
        valid, wanted = number, 'a number, 0 or more'
    if not valid and not (value is None and field.default is None):
        raise MmltError(f'The association setting {field.name} must be {wanted}, not {value!r}.')
