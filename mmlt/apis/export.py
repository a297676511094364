"""Exporting a tracker to ONNX. `mmlt.inference.engines.onnx` describes the file and runs it."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.core.letterbox import padded
from mmlt.core.outputs import check_output, output
from mmlt.core.work_folder import resolve_checkpoint
from mmlt.engine.checkpoint import load_model
from mmlt.inference.classes import class_numbers, wanted_classes
from mmlt.inference.detectors.base import checked_input_size
from mmlt.inference.engines.onnx import METADATA_KEY, Metadata, OnnxNetwork
from mmlt.inference.engines.torch.step import Step

logger = logging.getLogger(__name__)

OPSET = 18
# Traced when the model takes any size. No stride leaves a side of 1, which the tracer would take as fixed.
_EXAMPLE_SIZE = 384, 256


class _Graph(nn.Module):
    """`Step` with flat outputs, for the classes whose numbers are ``kept``."""

    def __init__(self, step: Step, kept: list[int]) -> None:
        super().__init__()
        self.step = step
        self.keeps_all = kept == list(range(len(step.settings.classes)))
        self.new_labels = torch.full((len(step.settings.classes),), -1)
        self.new_labels[kept] = torch.arange(len(kept))

    def forward(self, images: Tensor, previous: list[Tensor]) -> tuple[Tensor, ...]:
        outputs, features = self.step(images.float(), *previous)  # Many engines can only cast bytes.
        if not self.keeps_all:  # Shapes are fixed, so the other classes' candidates stay, with a score of 0.
            labels = self.new_labels[outputs['labels']]
            outputs |= {'scores': outputs['scores'] * (labels >= 0), 'labels': labels.clamp(min=0)}
        return *outputs.values(), *features


def export(
    checkpoint: str | Path,
    out: str | Path,
    *,
    classes: Sequence[str | int] | None = None,
    input_size: tuple[int, int] | None = None,
) -> Path:
    """Write a checkpoint's tracker, with its settings, as one ONNX file of standard operators.

    The graph takes one frame at the model's input size, or at any multiple of 32 if the model has none.

    Args:
        checkpoint: A checkpoint, or the work folder that holds it.
        out: The file to write, ending in ``.onnx``.
        classes: The classes to report, which the export numbers in this order. By default all.
        input_size: The (width, height) to run at, in place of the model's.
    """
    out = Path(out)
    if out.suffix.lower() != '.onnx':
        raise MmltError(f'{out}: give the export a name that ends in .onnx, by which mmlt recognises it.')
    source = Path(checkpoint).expanduser()
    path = resolve_checkpoint(source)
    check_output(out, source)
    model = load_model(path, device='cpu')
    step = Step(model)
    kept = class_numbers(model.classes, wanted_classes(classes) or model.classes, str(path))
    settings = replace(
        step.settings,
        input_size=checked_input_size(input_size) or step.settings.input_size,
        classes=[model.classes[number] for number in kept],
    )
    width, height = padded(settings.input_size or _EXAMPLE_SIZE)
    images = torch.zeros(1, 3, height, width, dtype=torch.uint8)
    outputs, features = step(images)
    levels = range(len(features))
    sides = {} if settings.input_size else dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    logger.info(f'Exporting {path} on the CPU in float32, which can take a minute.')
    with _quiet_exporter():
        program = torch.onnx.export(
            _Graph(step, kept).eval(),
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
    program.model.metadata_props[METADATA_KEY] = Metadata(settings, strides, model.seen_frames).to_json()
    with output(out, source, {'input_size': settings.input_size, 'classes': settings.classes}) as scratch:
        program.save(scratch, external_data=False)
        _check_loads(scratch, path)
    return out


def _check_loads(exported: Path, checkpoint: Path) -> None:
    """The exporter can write a graph that no engine accepts, as when one operator is given two types."""
    try:
        OnnxNetwork(exported, device='cpu')
    except MmltError as error:
        raise MmltError(
            f'{checkpoint} does not export to a valid graph. Simplify the step that onnxruntime names: '
            f'{error.__context__}'
        ) from None


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's notes about its own internals."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action='ignore'):
            yield
    finally:
        logging.disable(logging.NOTSET)
