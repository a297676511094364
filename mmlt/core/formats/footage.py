"""The frames of a sequence: a folder of images, or a video.

Decoders are imported on first use, since scoring needs none and starts faster without them.
"""

import logging
from functools import cached_property
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.media import natural_order

logger = logging.getLogger(__name__)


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
        """(width, height) of the first image."""
        from mmlt.core.video import read_image

        height, width, _ = read_image(self(self.frames.start)).shape
        return width, height


class VideoFootage:
    """A video whose frames become files when one is first needed."""

    def __init__(self, path: Path) -> None:
        import av

        from mmlt.core.video import open_source

        with open_source(path) as source:
            self._path, self.fps, self.size = path, source.fps, source.size
        # Packets are counted because a header's count can be wrong.
        with av.open(str(path), metadata_errors='replace') as container:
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
