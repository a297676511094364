"""A sequence as a source of frames."""

from collections.abc import Iterator

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.core.video import Frame, Source


class SequenceSource(Source):
    """The frames in use of a sequence, with their own numbers."""

    def __init__(self, sequence: VideoSequence) -> None:
        self._footage = sequence.require_footage()
        self._numbers = sequence.pictured_frames
        if sequence.stills:
            raise MmltError(
                f'{sequence.path} holds unrelated still images, which train but cannot be tracked.'
            )
        if not len(self._numbers):
            raise MmltError(f'{sequence.path} has no frames in this split.')
        self.name, self.size, self.fps = sequence.name, self._footage.size, sequence.fps
        self.identity = str(sequence.path.resolve())
        self.pixel_aspect = self._footage.pixel_aspect or self.pixel_aspect
        self.length = len(self._numbers)
        times = sequence.times()
        self._times = self._numbers / self.fps if times is None else times

    def frames(self) -> Iterator[Frame]:
        for picture, number in self._footage.play(self._numbers):
            yield Frame(picture, number, float(self._times[self._numbers.searchsorted(number)]))


def open_sequence(sequence: VideoSequence) -> Source:
    """Read the frames in use straight from the video or the images. Frames with no image are skipped.

    Example:
        >>> with open_sequence(sequence.split('second-half')) as source:
        ...     numbers = [frame.number for frame in source.frames()]
    """
    return SequenceSource(sequence)
