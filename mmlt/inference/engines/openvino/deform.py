"""The sampling half of a deformable convolution, as an OpenVINO operator that Numba computes.

OpenVINO's own deformable convolution works only in float32. With the samples laid out as columns, the
other half is a matrix product, which runs in bfloat16. `mmlt.ops.deform_conv` defines the operation.
"""

import numpy as np

from mmlt.core.jit import compiled
from mmlt.inference.engines.openvino import ov
from mmlt.inference.engines.openvino.operator import Operator


class DeformSamples(Operator):
    """From an image (1, H, W, C), offsets (1, H, W, 18) and masks (1, H, W, 9) to columns (1, H, W, 9 C).

    The columns have the image's type, float32 or bfloat16. The offsets and the masks are float32.
    """

    def validate_and_infer_types(self) -> None:
        image = self.get_input_partial_shape(0)
        shape = ov.PartialShape(image)
        if image.is_static:
            shape[3] = 9 * image[3].get_length()
        elif image.rank.is_static:
            shape[3] = -1
        self.set_output_type(0, self.get_input_element_type(0), shape)

    def evaluate(self, outputs: list[ov.Tensor], inputs: list[ov.Tensor]) -> bool:
        image, offsets, masks, columns = (tensor.data[0] for tensor in (*inputs, *outputs))
        bits = f'uint{8 * image.itemsize}'
        _sample(image.view(bits), offsets, masks, columns.view(bits))
        return True


@compiled(nogil=True, fastmath={'contract'})
def _sample(image: np.ndarray, offsets: np.ndarray, masks: np.ndarray, columns: np.ndarray) -> None:
    """Fill ``columns`` with masked bilinear samples.

    Numba has no bfloat16, which is the upper half of a float32. So the image and the columns come as
    unsigned integers, whose bits are shifted into a float32 and back.
    """
    height, width, channels = image.shape
    pixels, samples = image.reshape(-1), columns.reshape(-1)
    shift = np.uint32(32 - 8 * image.itemsize)
    rounding = np.uint32((1 << shift) >> 1)
    zero, one = np.float32(0), np.float32(1)

    def read(start: np.uint64, channel: int) -> np.float32:  # Unsigned indices can be vectorised.
        return np.uint32(np.uint32(pixels[start + channel]) << shift).view(np.float32)

    def start_of(row: int, column: int) -> np.uint64:
        return np.uint64((min(max(row, 0), height - 1) * width + min(max(column, 0), width - 1)) * channels)

    out = np.uint64(0)
    for row in range(height):
        for column in range(width):
            for tap in range(9):
                y = np.float32(row + tap // 3 - 1) + offsets[row, column, 2 * tap]
                x = np.float32(column + tap % 3 - 1) + offsets[row, column, 2 * tap + 1]
                mask = masks[row, column, tap]
                if not (-1 < y < height and -1 < x < width):  # or NaN
                    y = x = mask = zero
                top, left = int(np.floor(y)), int(np.floor(x))
                down, across = y - np.float32(top), x - np.float32(left)
                # The share of each neighbouring row and column, which is none off the image.
                upper = mask * (one - down) if top >= 0 else zero
                lower = mask * down if top + 1 < height else zero
                leftward = one - across if left >= 0 else zero
                rightward = across if left + 1 < width else zero
                top_left, top_right = start_of(top, left), start_of(top, left + 1)
                bottom_left, bottom_right = start_of(top + 1, left), start_of(top + 1, left + 1)
                for channel in range(np.uint64(channels)):
                    value = np.float32(
                        upper * leftward * read(top_left, channel)
                        + upper * rightward * read(top_right, channel)
                        + lower * leftward * read(bottom_left, channel)
                        + lower * rightward * read(bottom_right, channel)
                    )
                    samples[out + channel] = np.uint32(value.view(np.uint32) + rounding) >> shift
                out += np.uint64(channels)
