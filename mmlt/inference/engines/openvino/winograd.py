"""Wide 3x3 convolutions in float32 with a quarter of the multiplications, which OpenVINO does not offer.

This is Winograd's F(4x4, 3x3), after Lavin and Gray (2016). A 4x4 tile of the output depends on a 6x6 tile
``d`` of the input. For a kernel ``g`` it is ``A (G g G' * B d B') A'``, where ``*`` multiplies the 36 terms
one by one. Summed over the input's channels, each term is a matrix product, which OpenVINO computes. Numba
applies ``B`` and ``A``.
"""

import math

import numpy as np
from numba import njit

from mmlt.core.jit import compiled
from mmlt.inference.engines.openvino import ov
from mmlt.inference.engines.openvino.operator import Operator

ops = ov.opset13

_B = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
_A = (1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1)

_MIN_CHANNELS = 128  # With fewer, the transforms cost what the products save.
_MIN_TILES = 48  # Smaller maps are little work for their weights, which would take four times the memory.


def replace_convolutions(graph: ov.Model) -> None:
    """Use Winograd's form for the convolutions of ``graph`` that gain by it."""
    for node in graph.get_ordered_ops():
        if _gains(node):
            node.output(0).replace(convolution(node.input_value(0), node.input_value(1).get_node().data))


def convolution(image: ov.Output, weights: np.ndarray) -> ov.Output:
    """``image`` (1, C, H, W) convolved with ``weights`` (O, C, 3, 3), at stride 1 and padding 1."""
    outputs, channels = weights.shape[:2]
    kernels = np.kron(_G, _G) @ weights.reshape(-1, 9).T
    terms = _ToTerms(ops.transpose(image, [0, 2, 3, 1]).outputs())
    products = ops.matmul(terms, ops.constant(kernels.reshape(36, outputs, channels)), False, True)
    size = ops.constant([*image.get_shape()][2:])
    result = ops.transpose(_FromTerms([products.output(0), size.output(0)]), [0, 3, 1, 2])
    # OpenVINO keeps a convolution's channels last, and fuses a bias and an activation into it. After one that
    # changes nothing, it therefore skips the transposition, and the steps that follow take one pass.
    ones = np.ones((outputs, 1, 1, 1, 1), np.float32)
    return ops.group_convolution(result, ones, [1, 1], [0, 0], [0, 0], [1, 1]).output(0)


def _gains(node: ov.Node) -> bool:
    if node.get_type_name() != 'Convolution' or node.get_input_partial_shape(0).is_dynamic:
        return False
    settings, weights = node.get_attributes(), node.input_value(1).get_node()
    if weights.get_type_name() != 'Constant' or weights.data.shape[2:] != (3, 3):
        return False
    batch, _, height, width = node.input(0).get_shape()
    return (
        all(settings[name] == [1, 1] for name in ('strides', 'dilations', 'pads_begin', 'pads_end'))
        and batch == 1
        and min(weights.data.shape[:2]) >= _MIN_CHANNELS
        and _count_tiles(height, width) >= _MIN_TILES
    )


def _count_tiles(height: int, width: int) -> int:
    return math.ceil(height / 4) * math.ceil(width / 4)


class _ToTerms(Operator):
    """From an image (1, H, W, C) to the terms of its T tiles, (36, T, C)."""

    def validate_and_infer_types(self) -> None:
        _, height, width, channels = self.input(0).get_shape()
        self.set_output_type(0, ov.Type.f32, ov.PartialShape([36, _count_tiles(height, width), channels]))

    def evaluate(self, outputs: list[ov.Tensor], inputs: list[ov.Tensor]) -> bool:
        _to_terms(inputs[0].data[0], outputs[0].data)
        return True


class _FromTerms(Operator):
    """From terms (36, T, C) and the constant (H, W) to an image (1, H, W, C)."""

    def validate_and_infer_types(self) -> None:
        height, width = self.input_value(1).get_node().data.tolist()
        self.set_output_type(
            0, ov.Type.f32, ov.PartialShape([1, height, width, self.input(0).get_shape()[2]])
        )

    def evaluate(self, outputs: list[ov.Tensor], inputs: list[ov.Tensor]) -> bool:
        _from_terms(inputs[0].data, outputs[0].data[0])
        return True


@compiled(nogil=True, fastmath={'contract'})
def _to_terms(image: np.ndarray, terms: np.ndarray) -> None:
    """Fill ``terms`` with ``B d B'`` for each tile ``d``."""
    (height, width, channels), tiles = image.shape, terms.shape[1]
    across, line = (width + 3) // 4, 6 * channels  # A line is one of a tile's rows.
    pixels, flat_terms = image.reshape(-1), terms.reshape(-1)
    d, half = np.empty(6 * line, np.float32), np.empty(line, np.float32)
    for tile in range(tiles):
        top, left = 4 * (tile // across) - 1, 4 * (tile % across) - 1
        first, end = max(left, 0), min(left + 6, width)
        if top < 0 or top + 6 > height or end - first < 6:
            d[:] = 0
        for y in range(max(top, 0), min(top + 6, height)):
            source = np.uint64((y * width + first) * channels)
            target = np.uint64((y - top) * line + (first - left) * channels)
            for n in range(np.uint64((end - first) * channels)):
                d[target + n] = pixels[source + n]
        for row in range(6):
            _mix(_B[row], d, 0, line, half, 0, line)
            for column in range(6):
                term = 6 * row + column
                _mix(_B[column], half, 0, channels, flat_terms, (term * tiles + tile) * channels, channels)


@compiled(nogil=True, fastmath={'contract'})
def _from_terms(terms: np.ndarray, image: np.ndarray) -> None:
    """Fill ``image`` with ``A m A'`` for each tile's terms ``m``."""
    (height, width, channels), tiles = image.shape, terms.shape[1]
    across, line, term = (width + 3) // 4, 4 * channels, tiles * channels
    pixels, flat_terms = image.reshape(-1), terms.reshape(-1)
    half = np.empty(6 * line, np.float32)
    for tile in range(tiles):
        top, left = 4 * (tile // across), 4 * (tile % across)
        for row in range(6):
            start = 6 * row * term + tile * channels
            for column in range(4):
                _mix(_A[column], flat_terms, start, term, half, row * line + column * channels, channels)
        inside = min(4, width - left) * channels
        for row in range(min(4, height - top)):
            _mix(_A[row], half, 0, line, pixels, ((top + row) * width + left) * channels, inside)


@njit(inline='always')
def _mix(
    shares: tuple[float, ...],
    source: np.ndarray,
    start: int,
    step: int,
    target: np.ndarray,
    at: int,
    length: int,
) -> None:
    """Write the weighted sum of six vectors, which lie ``step`` apart in ``source``, into ``target``."""
    # Only unsigned indices let the loop be vectorised.
    first, apart, out = np.uint64(start), np.uint64(step), np.uint64(at)
    for n in range(np.uint64(length)):
        total = np.float32(0)
        for k in range(6):
            total += np.float32(shares[k]) * source[first + np.uint64(k) * apart + n]
        target[out + n] = total
