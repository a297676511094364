"""From frames to tracks: everything around the network, whichever engine runs it."""

import logging
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from mmlt.core.association import Associator
from mmlt.core.camera import Thumbnail, thumbnail
from mmlt.core.letterbox import Letterbox
from mmlt.core.structures import Detections, Tracks
from mmlt.core.video import Picture, Source
from mmlt.core.video.prefetch import batches
from mmlt.inference.engines.network import Network, Outputs
from mmlt.inference.suppression import suppress

logger = logging.getLogger(__name__)


class Observation(NamedTuple):
    """What an associator is given of one frame."""

    detections: Detections
    image: Thumbnail | None


class Detector:
    """Finds the objects in the frames of one video, in source pixels.

    Args:
        network: the model.
        source_size: (width, height) of the frames.
        min_score: weaker boxes are dropped.
        thumbnails: also make a thumbnail of each frame. It comes from the network's input, the one picture
            that data sets and files have in common.
    """

    def __init__(
        self, network: Network, source_size: tuple[int, int], min_score: float, thumbnails: bool = False
    ) -> None:
        self.letterbox = Letterbox(source_size, network.settings.input_size)
        self._network, self._min_score, self._wants_thumbnails = network, min_score, thumbnails
        self._memory: Any = None
        self._thumbnails: deque[Thumbnail] = deque()
        self._warned = False

    def submit(self, images: Any) -> Callable[[], list[Observation]]:
        """Start on a letterboxed batch. Call the results in order, for the frames that each finishes."""
        skipped = int(self._network.settings.paired and self._memory is None)
        wait, self._memory = self._network.run(images, self._memory, self._wants_thumbnails)
        return lambda: self._observe(wait(), skipped)

    def flush(self) -> list[Observation]:
        """End the video, and finish the frame that a paired model still holds."""
        memory, self._memory = self._memory, None
        return [] if memory is None else self._observe(self._network.finish(memory))

    def over(self, source: Source) -> Generator[Observation, None, None]:
        """Go through a whole video. Close the generator before the source, which its threads read.

        Threads read ahead, and a GPU works on one batch while the caller handles the one before. A live
        source is taken frame by frame instead, so that nothing waits for frames yet to be filmed.
        """
        loader, frames = self._network.loader, (frame.picture for frame in source.frames())
        read = partial(loader.read, letterbox=self.letterbox)
        size = loader.batch_size(self.letterbox)
        pending: deque[Callable[[], list[Observation]]] = deque()
        with closing(([read(f)] for f in frames) if source.live else batches(frames, read, size)) as chunks:
            for chunk in chunks:
                pending.append(self.submit(loader.load(chunk, self.letterbox)))
                if source.live or len(pending) > 1:
                    yield from pending.popleft()()
        for collect in pending:
            yield from collect()
        yield from self.flush()

    def _observe(self, outputs: Outputs, skipped: int = 0) -> list[Observation]:
        for image in outputs.pop('images', ()):
            self._thumbnails.append(thumbnail(image[self.letterbox.window], self.letterbox.source_size))
        return [
            Observation(
                self._select({name: column[row] for name, column in outputs.items()}),
                self._thumbnails.popleft() if self._wants_thumbnails else None,
            )
            for row in range(skipped, len(outputs['scores']))
        ]

    def _select(self, columns: Outputs) -> Detections:
        confident = columns['scores'] >= self._min_score
        if confident.all() and not self._warned:
            self._warned = True
            logger.warning(
                f'A frame filled all {len(confident)} boxes that the model reports, so objects may be '
                "missed. Raise the head's top-k limit or the score threshold."
            )
        columns = {name: column[confident] for name, column in columns.items()}
        for name in columns.keys() & {'boxes', 'next_boxes'}:
            columns[name] = self.letterbox.to_source(columns[name])
        detections, settings = Detections(**columns), self._network.settings.suppression
        return suppress(detections, settings) if settings else detections


class Stream:
    """Tracks one video at a time. Its tracks do not depend on how the frames are batched.

    Args:
        network: the model.
        build_associator: makes a video's associator from its frame rate.
    """

    def __init__(self, network: Network, build_associator: Callable[[float], Associator]) -> None:
        self._network, self._build_associator = network, build_associator

    def start(self, source_size: tuple[int, int], fps: float) -> None:
        """Begin a video of frames of (width, height) ``source_size``, and forget the one before."""
        self._associator = associator = self._build_associator(fps)
        self._detector = Detector(self._network, source_size, associator.min_score, associator.uses_images)

    def push(self, images: Any) -> list[Tracks]:
        """The tracks of the frames that a letterboxed uint8 BGR batch (B, 3, H, W) finishes.

        A paired model lags one frame.
        """
        return [self._associator.update(*seen) for seen in self._detector.submit(images)()]

    def push_frame(self, frame: Picture) -> list[Tracks]:
        """Like `push`, for one frame as it was filmed."""
        loader, letterbox = self._network.loader, self._detector.letterbox
        return self.push(loader.load([loader.read(frame, letterbox)], letterbox))

    def flush(self) -> list[Tracks]:
        """End the video. Gives the last frame's tracks if the model is paired, else nothing."""
        return [self._associator.update(*seen) for seen in self._detector.flush()]

    def over(self, source: Source) -> Generator[Tracks, None, None]:
        """The tracks of each frame of a whole video; see `Detector.over`."""
        self.start(source.size, source.fps)
        with closing(self._detector.over(source)) as observations:
            for seen in observations:
                yield self._associator.update(*seen)
