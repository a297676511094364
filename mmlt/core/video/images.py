"""Single frames, as arrays or as image files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size

#: A BGR image (H, W, 3), or a file that holds one.
Picture = np.ndarray | Path


def read_image(path: Path) -> np.ndarray:
    """The upright BGR pixels (H, W, 3) of an image file. Its size is checked before it is decoded."""
    with _header(path) as header:
        check_image_size(header.size, path)
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise MmltError(f'{path} is damaged. Replace the image.')
    return image


def decoded(frame: Picture, size: tuple[int, int]) -> np.ndarray:
    """The pixels of a frame, which must be of (width, height) ``size``."""
    image = read_image(frame) if isinstance(frame, Path) else frame
    if image.shape[1::-1] != size:
        raise MmltError(
            f'{frame if isinstance(frame, Path) else "This frame"} is {image.shape[1]}x{image.shape[0]}, but '
            f'its video began at {size[0]}x{size[1]}. All frames of a video must have one size.'
        )
    return image


def is_plain_jpeg(path: Path, size: tuple[int, int]) -> bool:
    """Whether the file is a colour JPEG of ``size`` that needs no turning."""
    with _header(path) as header:
        if (header.format, header.mode, header.size) != ('JPEG', 'RGB', size):
            return False
        return header.getexif().get(ExifTags.Base.Orientation, 1) == 1


def _header(path: Path) -> Image.Image:
    try:
        return Image.open(path)
    except (OSError, Image.DecompressionBombError) as error:
        raise MmltError(f'{path} cannot be read as an image ({error}). Replace it.') from None
