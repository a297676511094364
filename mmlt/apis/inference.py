"""Tracking from Python. With an ONNX file, nothing here imports torch."""

import gc
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmlt.core.association import build_associator, with_type
from mmlt.core.errors import MmltError
from mmlt.core.limits import check_image_size
from mmlt.core.media import ASSUMED_FPS
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Detections, Tracks
from mmlt.core.video import Source, open_source
from mmlt.inference.engines.network import Network
from mmlt.inference.pipeline import Detector, Stream


class Tracker:
    """A trained tracker. Pass frames to `update`, or a whole source to `track`.

    Example:
        >>> tracker = Tracker('best.pth')
        >>> for tracks in tracker.track('street.mp4'):
        ...     print(tracks.boxes, tracks.ids, tracks.scores, tracks.labels)

    Args:
        checkpoint: A checkpoint, or a file from ``mmlt export``.
        association: The name of an associator to use in place of the checkpoint's, or settings to lay over
            the checkpoint's, with or without a ``type``.
        device: Such as ``cpu`` or ``cuda:1``. By default a GPU if there is one.

    Attributes:
        classes: The names that ``labels`` index.
        association: The associator's settings.
        lag: How many frames late `update` reports: 1 for a model that sees pairs of frames, else 0.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        association: str | Mapping[str, Any] | None = None,
        device: str | None = None,
    ) -> None:
        self.network = _load_network(Path(checkpoint), device)
        settings = self.network.settings
        check_image_size(settings.input_size or (0, 0), checkpoint)
        changes = {'type': association} if isinstance(association, str) else dict(association or {})
        self.association = with_type(settings.association, changes.pop('type', None)) | changes
        self.classes, self.lag = tuple(settings.classes), int(settings.paired)
        self.reset()

    def reset(self, fps: float = ASSUMED_FPS) -> None:
        """Make the next `update` begin a new video, whose ids count from 1.

        Args:
            fps: Its frame rate, which sets how many frames a lost track is kept.
        """
        build_associator(self.association, fps)  # so that bad settings are refused here
        self._fps = fps
        self._stream: Stream | None = None

    def update(self, frame: np.ndarray) -> Tracks:
        """Track the video's next frame, (H, W, 3) uint8 BGR. The array may be reused at once.

        With a `lag`, the tracks are those of the frame before, and the first call gives none.
        """
        if not (
            isinstance(frame, np.ndarray)
            and frame.dtype == np.uint8
            and frame.shape[2:] == (3,)
            and frame.size
        ):
            given = f'{frame.dtype} {frame.shape}' if isinstance(frame, np.ndarray) else type(frame).__name__
            raise MmltError(f'A frame is a uint8 array (height, width, 3) in BGR order, not {given}.')
        if self._stream is None:
            size = frame.shape[1], frame.shape[0]
            check_image_size(size, 'This frame')
            self._stream = self._new_stream()
            self._stream.start(size, self._fps)
        return _only(self._stream.push_frame(frame))

    def flush(self) -> Tracks:
        """End the video. With a `lag` this gives its last frame's tracks, and without one no tracks."""
        stream, self._stream = self._stream, None
        return _only(stream.flush() if stream else [])

    def track(
        self, source: str | int | Path | VideoSequence | Source, fps: float | None = None
    ) -> Generator[Tracks, None, None]:
        """The tracks of each frame of a video, with no lag. Calls are independent, also of `update`.

        Args:
            source: A video file, a folder of images, a camera index, a stream URL or a sequence.
            fps: Replaces the frame rate that it states.
        """
        with source if isinstance(source, Source) else open_source(source, fps) as opened:
            yield from self._new_stream().over(opened)

    def _new_stream(self) -> Stream:
        return Stream(self.network, partial(build_associator, self.association))


def detect_sequence(
    tracker: Tracker | str | Path, sequence: VideoSequence, min_score: float
) -> Generator[Detections, None, None]:
    """What a tracker or a checkpoint finds in each of ``sequence.frames``, before association."""
    network = (tracker if isinstance(tracker, Tracker) else Tracker(tracker)).network
    source = open_source(sequence)
    with closing(Detector(network, source.size, min_score).over(source)) as observations:
        yield from (seen.detections for seen in observations)


def _load_network(path: Path, device: str | None) -> Network:
    if path.suffix.lower() == '.onnx':
        from mmlt.inference.engines.onnx import OnnxNetwork

        return OnnxNetwork(path, device)
    with _no_garbage_collection():
        from mmlt.engine.checkpoint import load_model
        from mmlt.inference.engines.torch.network import TorchNetwork

        return TorchNetwork(load_model(path, device))


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Importing torch and OpenMMLab makes so many objects that rescanning them takes a fifth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _only(finished: list[Tracks]) -> Tracks:
    return finished[0] if finished else Tracks.empty()
