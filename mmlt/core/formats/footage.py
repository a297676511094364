"""The frames of a sequence: a folder of images, or a video.

Decoders are imported on first use, since scoring needs none and starts faster without them.
"""

import logging
import os
import re
from functools import cached_property
from pathlib import Path

from mmlt.core.errors import MmltError

logger = logging.getLogger(__name__)

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')
VIDEO_SUFFIXES = ('.mp4', '.m4v', '.mov', '.avi', '.mkv', '.webm', '.mpg', '.mpeg', '.wmv')


def list_files(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """Sorted names in ``folder`` that have one of the lower-case ``suffixes`` and are not hidden."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return sorted(name for name in names if name.lower().endswith(suffixes) and not name.startswith('.'))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts ``image2`` before ``image10``."""
    return [int(part) if part.isdecimal() else part for part in re.split(r'(\d+)', name)]


class ImageFolder:
    """Images that are matched to frames by number if their names are numbers, and else by order.

    Args:
        folder: Where they are.
        names: One or more files in it.
        offset: What is added to the annotations' frame numbers; None without annotations. It applies to
            the images too if that makes the first of them frame 1.
    """

    fps = None

    def __init__(self, folder: Path, names: list[str], offset: int | None) -> None:
        self._folder = folder
        stems = [name.rpartition('.')[0] for name in names]
        if all(stem.isdecimal() for stem in stems):
            numbers = [int(stem) for stem in stems]
            first = min(numbers)
            origin = first if offset is None or first + offset == 1 or max(numbers) == 0 else 1
            self._names = {n - origin: name for n, name in zip(numbers, names, strict=True) if n >= origin}
            if first < origin:
                logger.warning(
                    '%s: image 0 is left out. If it is the first frame, pass --frame-offset 1.', folder
                )
        else:
            self._names = dict(enumerate(sorted(names, key=natural_order)))
        self.frames = range(min(self._names), max(self._names) + 1)

    def __call__(self, frame: int) -> Path:
        if frame not in self._names:
            raise MmltError(
                f'{self._folder} has no image for frame {frame + 1}. Add it, or number the images and '
                'annotations without gaps and check seqLength in seqinfo.ini.'
            )
        return self._folder / self._names[frame]

    @cached_property
    def size(self) -> tuple[int, int]:
        """(width, height) of the first image as it is shown, from its header."""
        from PIL import ExifTags, Image

        path = self(self.frames.start)
        try:
            with Image.open(path) as image:
                turned = image.format == 'JPEG' and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
                return (image.height, image.width) if turned else image.size
        except (OSError, Image.DecompressionBombError) as error:
            raise MmltError(f'{path} cannot be read as a frame ({error}). Replace it.') from None


class Video:
    """A video whose frames become files when one is first needed."""

    def __init__(self, path: Path) -> None:
        import av

        from mmlt.core.video import open_source

        source = open_source(path)
        self._path, self.fps, self.size = path, source.fps, source.size
        with av.open(str(path)) as container:  # Packets are counted because headers can be wrong.
            self.frames = range(sum(p.size > 0 and not p.is_discard for p in container.demux(video=0)))

    def __call__(self, frame: int) -> Path:
        path = self._folder / f'{frame + 1:06}.jpg'
        if not path.exists():
            raise MmltError(f'{self._path} ends before frame {frame + 1}. Check that it is complete.')
        return path

    @cached_property
    def _folder(self) -> Path:
        from mmlt.core.formats.unpacking import unpack_video

        return unpack_video(self._path)
