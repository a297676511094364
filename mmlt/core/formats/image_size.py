"""The size of an image from its header, which takes neither a decoder nor OpenCV's slow import."""

from pathlib import Path

from PIL import ExifTags, Image

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size

_QUARTER_TURNS = 5, 6, 7, 8  # EXIF orientations


def image_size(path: Path) -> tuple[int, int]:
    """(width, height) of the upright image."""
    try:
        with Image.open(path) as image:
            width, height = image.size
            check_image_size((width, height), path)
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    except (OSError, Image.DecompressionBombError) as error:
        raise MmltError(f'{path} cannot be read as an image ({error}). Replace it.') from None
    return (height, width) if is_turned else (width, height)
