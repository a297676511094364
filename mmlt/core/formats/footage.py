"""The pictures of a sequence: image files, or a video.

Decoders are imported on first use, since scoring needs none and starts faster without them.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mmlt.core.errors import MmltError
from mmlt.core.limits import MAX_FRAMES, check_limit
from mmlt.core.sequence import Footage


class ImageFootage(Footage):
    """Image files.

    Args:
        files: The file of each frame, counted from 0, or just the files in order. Frames may be missing.
        folder: What the files are relative to. Plain names in one folder take less time than paths.
    """

    def __init__(
        self, files: Mapping[int, str | Path] | Iterable[str | Path], folder: Path = Path()
    ) -> None:
        self._files = dict(files if isinstance(files, Mapping) else enumerate(files))
        self.folder = folder
        if not self._files:
            raise MmltError(f'{folder} holds no images.')
        check_limit(max(self._files) + 1, MAX_FRAMES, f'{folder}: the last frame', 'Number the frames from 1.')
        self.frames = np.sort(np.fromiter(self._files, np.int64))

    @cached_property
    def size(self) -> tuple[int, int]:
        from mmlt.core.formats.image_size import image_size

        return image_size(self.path(int(self.frames[0])))

    def read(self, frame: int) -> np.ndarray:
        from mmlt.core.video import read_image

        return read_image(self.path(frame))

    def play(self, frames: np.ndarray) -> Iterator[tuple[Path, int, None]]:
        return ((self.path(frame), frame, None) for frame in frames.tolist())

    def path(self, frame: int) -> Path:
        if frame not in self._files:
            raise MmltError(f'{self.folder} has no image for frame {frame + 1}.')
        return self.folder / self._files[frame]


class VideoFootage(Footage):
    """A video file. It is decoded where it is read, and only `store` writes its frames anywhere.

    Args:
        video: The file.
        video_frames: The ascending frames of the video that are the sequence's frames 0, 1, 2 and so on.
            By default they are the same.
    """

    def __init__(self, video: Path, video_frames: ArrayLike | None = None) -> None:
        import av

        from mmlt.core.video import open_source

        self.video = video
        with open_source(video) as source:
            self.fps, self._size = source.fps, source.size
        # Packets are counted because a header's count can be wrong.
        with av.open(str(video), metadata_errors='replace') as container:
            count = sum(p.size > 0 and not p.is_discard for p in container.demux(video=0))
        self._video_frames = np.arange(count) if video_frames is None else np.asarray(video_frames, np.int64)
        if self._video_frames[-1] >= count:
            raise MmltError(
                f'{video} has {count} frames, but is annotated up to frame {self._video_frames[-1] + 1}. '
                'Check that it is the right video, and complete.'
            )
        self.frames = np.arange(len(self._video_frames))
        if len(self.frames) > 1:
            self.fps /= float(np.median(np.diff(self._video_frames)))

    @property
    def size(self) -> tuple[int, int]:
        return self._size

    def read(self, frame: int) -> np.ndarray:
        return next(self.play(np.array([frame])))[0]

    def play(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, int, float]]:
        from mmlt.core.video import open_source

        wanted = dict(zip(self._video_frames[frames].tolist(), frames.tolist(), strict=True))
        with open_source(self.video) as source:
            for picture, number, time in source.frames():
                if number in wanted:
                    assert isinstance(picture, np.ndarray)
                    yield picture, wanted.pop(number), time
                if not wanted:
                    return

    def path(self, frame: int) -> Path:
        from mmlt.core.formats.unpacking import unpack_video

        return unpack_video(self.video) / f'{self._video_frames[frame] + 1:06}.jpg'
