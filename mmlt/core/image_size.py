"""The size of an image from its header, which takes neither a decoder nor OpenCV's slow import."""

from pathlib import Path

from PIL import ExifTags, Image, TiffImagePlugin

from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size

_QUARTER_TURNS = 5, 6, 7, 8  # EXIF orientations
_TIFF_MARKS = b'II*\0', b'MM\0*'


def image_size(path: Path) -> tuple[int, int]:
    """(width, height) of the upright image, which must be within the limit."""
    try:
        (width, height), orientation = _read_header(path)
    except (OSError, Image.DecompressionBombError) as error:
        raise MmltError(f'{path} cannot be read as an image ({error}). Replace it.') from None
    check_image_size((width, height), path)
    return (height, width) if orientation in _QUARTER_TURNS else (width, height)


def _read_header(path: Path) -> tuple[tuple[int, int], int | None]:
    """The stored size, and the orientation."""
    with path.open('rb') as file:
        opening = file.read(8)
        if opening[:4] not in _TIFF_MARKS:
            with Image.open(path) as image:
                return image.size, _orientation(image)
        # Pillow opens no TIFF file of float colours, but can read its tags.
        tags = TiffImagePlugin.ImageFileDirectory_v2(opening.ljust(8))
        file.seek(tags.next)
        tags.load(file)
        size = tags.get(ExifTags.Base.ImageWidth, 0), tags.get(ExifTags.Base.ImageLength, 0)
        return size, tags.get(ExifTags.Base.Orientation)


def _orientation(image: Image.Image) -> int | None:
    try:
        # The method of PNG files would decode the pixels, to look for tags behind them.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except SyntaxError:  # Pillow's word for damaged tags, which decoders pass over.
        return None
