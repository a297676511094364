"""From a tracker on PyTorch to an OpenVINO graph, in a third of the time that going through ONNX takes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.inference.engines.network import Outputs
from mmlt.inference.engines.openvino import ov
from mmlt.inference.engines.openvino.deform import DeformSamples
from mmlt.inference.engines.openvino.network import METADATA_PATH, OpenVinoNetwork
from mmlt.inference.engines.quiet import quiet_conversion
from mmlt.inference.engines.torch.step import FlatStep
from mmlt.ops.deform_conv import DeformConv

ops = ov.opset13


def convert(model: Any, input_size: tuple[int, int] | None, source: Path) -> ov.Model:
    """The graph of ``model``, laid out as an export is.

    Args:
        model: A tracker on the CPU.
        input_size: The (width, height) to run at. None gives a graph that takes any.
        source: The model's checkpoint.

    Raises:
        Exception: Of any type, if torch cannot trace the model, or OpenVINO does not compute the same.
    """
    step = FlatStep(model, trims=True)
    inputs, dynamic_shapes = step.example(input_size)
    inputs['images'].random_(generator=torch.Generator().manual_seed(0))
    expected = step.to(memory_format=torch.channels_last)(*inputs.values())
    for name, layer in list(step.named_modules()):
        if isinstance(layer, DeformConv):
            step.set_submodule(name, _SampledDeformConv(layer))
    # Only the sides of an image or a map can be free.
    shapes = [
        [*x.shape[:2], -1, -1] if dynamic_shapes and x.ndim == 4 else [*x.shape] for x in inputs.values()
    ]
    with quiet_conversion():
        program = torch.export.export(step, tuple(inputs.values()), dynamic_shapes=dynamic_shapes)
        # Only the main thread gets Ctrl-C, which OpenVINO would take for an operator that does not convert.
        with ThreadPoolExecutor(1) as thread:
            graph = thread.submit(_translate, program, shapes).result()
    for port, name in zip([*graph.inputs, *graph.outputs], [*inputs, *expected], strict=True):
        port.get_tensor().set_names({name})
    # The converter's hints change the last bits of results. The cache would lose them, so no run has them.
    for hints in (node.get_rt_info() for node in graph.get_ops()):
        for key in list(hints):
            del hints[key]
    graph.set_rt_info(step.metadata(input_size).to_json(), METADATA_PATH)
    wait, _ = OpenVinoNetwork(graph, source, float32=True).run(inputs['images'].numpy(), None, False)
    _check_best_candidate(wait(), expected)
    return graph


def _translate(program: torch.export.ExportedProgram, shapes: list[list[int]]) -> ov.Model:
    from openvino.frontend.pytorch import ConversionExtension

    rules = {
        'aten.mT.default': _transpose_matrices,
        'aten.nan_to_num.default': _nan_to_num,
        str(torch.sym_min): _smaller_size,
        'mmlt.deform_samples.default': _take_samples,
    }
    extensions = [ConversionExtension(name, rule) for name, rule in rules.items()]
    try:
        return ov.convert_model(program, input=shapes, extension=extensions)
    except ov.frontend.OpConversionFailure:  # Simpler operators may do, but take seconds to put in.
        return ov.convert_model(program.run_decompositions(), input=shapes, extension=extensions)


def _check_best_candidate(found: Outputs, expected: dict[str, Tensor]) -> None:
    """Raise unless ``found`` has torch's best candidate. Near ties may have put it in another row."""
    row = np.abs(found['boxes'][0] - expected['boxes'][0, 0].numpy()).sum(1).argmin()
    for name, column in found.items():
        if not np.allclose(column[0, row], expected[name][0, 0].numpy(), rtol=0.01, atol=0.01):
            raise ValueError(f"its {name} differ from PyTorch's")


class _SampledDeformConv(nn.Module):
    """A `DeformConv` as `DeformSamples` and a matrix product."""

    def __init__(self, layer: DeformConv) -> None:
        super().__init__()
        self.field, self.bias = layer.conv_offset_mask, layer.bias
        self.matrix = nn.Buffer(layer.weight.permute(0, 2, 3, 1).flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        offsets, logits = self.field(x).permute(0, 2, 3, 1).split(18, 3)
        columns = torch.ops.mmlt.deform_samples(x.permute(0, 2, 3, 1), offsets, logits.sigmoid())
        return F.linear(columns, self.matrix, self.bias).permute(0, 3, 1, 2)


# In a trace, this operator stands for `DeformSamples`. Torch needs to know only the shape of its result.
torch.library.define('mmlt::deform_samples', '(Tensor image, Tensor offsets, Tensor masks) -> Tensor')


@torch.library.register_fake('mmlt::deform_samples')
def _empty_columns(image: Tensor, offsets: Tensor, masks: Tensor) -> Tensor:
    return image.new_empty(*image.shape[:3], 9 * image.shape[3])


def _take_samples(call: Any) -> list[ov.Output]:
    return DeformSamples([call.get_input(index) for index in range(3)]).outputs()


def _smaller_size(call: Any) -> list[ov.Output]:
    first, second = (ops.convert(call.get_input(index), 'i64') for index in range(2))
    return ops.minimum(first, second).outputs()


def _transpose_matrices(call: Any) -> list[ov.Output]:
    matrices = call.get_input(0)
    *batch, rows, columns = range(matrices.get_partial_shape().rank.get_length())
    return ops.transpose(matrices, [*batch, columns, rows]).outputs()


def _nan_to_num(call: Any) -> list[ov.Output]:
    values, *replacements = map(call.get_input, range(call.get_input_size()))
    if any(value.get_node().get_type_name() == 'Constant' for value in replacements):
        raise NotImplementedError('nan_to_num is converted only with its default replacements.')
    largest = float(np.finfo(np.float32).max)
    return ops.clamp(ops.select(ops.is_nan(values), np.float32(0), values), -largest, largest).outputs()
