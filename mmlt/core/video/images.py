"""Single frames, as arrays or as image files."""

import re
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size

#: A BGR image (H, W, 3), or a file that holds one.
Frame = np.ndarray | Path

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')


def list_images(folder: Path) -> list[Path]:
    """The images in ``folder``, with numbers in their names sorted by value."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith('.')]
    if not paths:
        raise MmltError(f'{folder} holds no images ({", ".join(IMAGE_SUFFIXES)}).')
    return sorted(paths, key=lambda path: re.sub(r'\d+', lambda digits: digits[0].zfill(32), path.name))


def image_size(path: Path) -> tuple[int, int]:
    """(width, height) of an image file once it is upright, from its header."""
    with _header(path) as header:
        return (header.height, header.width) if _orientation(header) > 4 else header.size


def is_plain_jpeg(path: Path, size: tuple[int, int]) -> bool:
    """Whether the file is a colour JPEG of ``size`` that needs no turning."""
    with _header(path) as header:
        return (header.format, header.mode, header.size, _orientation(header)) == ('JPEG', 'RGB', size, 1)


def decoded(frame: Frame, size: tuple[int, int]) -> np.ndarray:
    """The pixels of a frame, which must be of (width, height) ``size``."""
    image = _read(frame) if isinstance(frame, Path) else frame
    if image.shape[1::-1] != size:
        raise MmltError(
            f'{frame if isinstance(frame, Path) else "This frame"} is {image.shape[1]}x{image.shape[0]}, but '
            f'its video began at {size[0]}x{size[1]}. All frames of a video must have one size.'
        )
    return image


def _read(path: Path) -> np.ndarray:
    _header(path).close()
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise MmltError(f'{path} is damaged. Replace the image.')
    return image


def _header(path: Path) -> Image.Image:
    try:
        header = Image.open(path)
    except (OSError, Image.DecompressionBombError) as error:
        raise MmltError(f'{path} cannot be read as an image: {error}') from None
    try:
        check_image_size(header.size, path)
    except MmltError:
        header.close()
        raise
    return header


def _orientation(header: Image.Image) -> int:
    return header.getexif().get(ExifTags.Base.Orientation, 1)
