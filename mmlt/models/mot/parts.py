"""Building a tracker's parts so that each fits the one before it."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.registry import MODELS


def check_description(classes: Any, input_size: Any) -> None:
    """Refuse ``classes`` or an ``input_size`` that no tracker can have."""
    if 'auto' in (classes, input_size):
        raise MmltError(
            "This config takes 'auto' settings from the data. Run it with `mmlt train`, or call "
            'mmlt.apis.config.resolve_auto(cfg) before Runner.from_cfg(cfg).'
        )
    if not (isinstance(classes, list | tuple) and classes and all(isinstance(n, str) for n in classes)):
        raise MmltError(f"model.classes must be a list of names, such as ['car'], not {classes!r}.")
    if input_size is None:
        return
    is_pair = isinstance(input_size, list | tuple) and len(input_size) == 2
    if not (is_pair and all(isinstance(side, int) and side > 0 for side in input_size)):
        raise MmltError(f'model.input_size must be (width, height) in pixels, not {input_size!r}.')
    check_image_size(tuple(input_size), 'model.input_size')


def build_part(config: Mapping[str, Any], **derived: Any) -> Any:
    """Build a part, with those of the ``derived`` arguments that its class takes in place of the config's."""
    with MODELS.switch_scope_and_registry(config.get('_scope_')) as registry:
        part = registry.get(config['type']) if isinstance(config['type'], str) else config['type']
    taken = {name: value for name, value in derived.items() if part and _takes(part, name)}
    return MODELS.build({**config, **taken})


def widths_after(previous: nn.Module, config: Mapping[str, Any]) -> dict[str, Any]:
    """The ``in_channels`` that fit ``previous``, if it tells its ``out_channels`` in the config's form."""
    widths = getattr(previous, 'out_channels', None)
    given = config.get('in_channels', widths)
    if isinstance(widths, Sequence) and isinstance(given, Sequence):
        return {'in_channels': list(widths)}
    return {'in_channels': widths} if isinstance(widths, int) and isinstance(given, int) else {}


def _takes(part: Any, argument: str) -> bool:
    """Whether a class names ``argument``, or passes its ``**kwargs`` on to a base class that does."""
    for owner in getattr(part, '__mro__', [part]):
        parameters = inspect.signature(owner).parameters
        if argument in parameters:
            return True
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()) or owner is nn.Module:
            break
    return False
