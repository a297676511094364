"""Exporting a tracker to ONNX. `mmlt.inference.engines.onnx` describes the file and runs it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.core.files import atomic_path
from mmlt.core.letterbox import padded
from mmlt.engine.checkpoint import load_model
from mmlt.inference.engines.onnx import METADATA_KEY, describe
from mmlt.inference.engines.torch.step import Step

logger = logging.getLogger(__name__)

OPSET = 18
# Traced when the model takes any size. No stride leaves a side of 1, which the tracer would take as fixed.
_EXAMPLE_SIZE = 384, 256


class _Graph(nn.Module):
    """`Step` with flat outputs. It casts first, since many engines can do nothing else with bytes."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.step = step

    def forward(self, images: Tensor, previous: list[Tensor]) -> tuple[Tensor, ...]:
        outputs, features = self.step(images.float(), *previous)
        return *outputs.values(), *features


def export(checkpoint: str | Path, out: str | Path) -> Path:
    """Write a checkpoint's tracker, with its settings, as one ONNX file of standard operators.

    The graph takes one frame at the model's input size, or at any multiple of 32 if the model has none.
    """
    out = Path(out)
    if out.suffix.lower() != '.onnx':
        raise MmltError(f'{out}: give the export a name that ends in .onnx, by which mmlt recognises it.')
    step = Step(load_model(checkpoint, device='cpu'))
    width, height = padded(step.settings.input_size or _EXAMPLE_SIZE)
    images = torch.zeros(1, 3, height, width, dtype=torch.uint8)
    outputs, features = step(images)
    levels = range(len(features))
    sides = {} if step.settings.input_size else dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    logger.info(f'Exporting {checkpoint}, which can take a minute.')
    with _quiet_exporter():
        program = torch.onnx.export(
            _Graph(step).eval(),
            (images, [level.contiguous() for level in features]),
            input_names=['images', *(f'previous_{level}' for level in levels)],
            output_names=[*outputs, *(f'features_{level}' for level in levels)],
            dynamic_shapes=(sides, [sides for _ in levels]) if sides else None,
            opset_version=OPSET,
            verbose=False,
        )
    if program is None:
        raise MmltError(f'{checkpoint} could not be exported.')
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this computer's paths
    strides = [width // level.shape[3] for level in features]
    program.model.metadata_props[METADATA_KEY] = describe(step.settings, strides)
    with atomic_path(out) as scratch:
        program.save(scratch, external_data=False)
    return out


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's notes about its own internals."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action='ignore'):
            yield
    finally:
        logging.disable(logging.NOTSET)
