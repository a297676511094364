"""Running the libraries that trace, convert and quantise a network, without their side effects on logging."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch.fx.config


@contextmanager
def quiet_conversion() -> Iterator[None]:
    """Hide their notes about their own internals, and undo what they do to the root logger.

    onnxruntime's quantiser gives it a handler, and OpenVINO's converter leaves one behind when it fails.
    Torch is also kept from noting each operator's Python stack, which takes a tenth of its time.
    """
    root = logging.root
    level, handlers, filters, disabled = root.level, [*root.handlers], [*root.filters], root.manager.disable
    no_stacks = patch.object(torch.fx.config, 'do_not_emit_stack_traces', True, create=True)  # 2.11 lacks it
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action='ignore'), no_stacks:
            yield
    finally:
        logging.disable(disabled)
        root.setLevel(level)
        root.handlers, root.filters = handlers, filters
