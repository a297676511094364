"""The frames that have shaped a model, so that no score or choice need rest on them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence

Use = Literal['trained', 'selected', 'tuned']
"""How frames shaped a model: by its gradients, by the choice of its epoch, or by its association settings."""

#: Training videos of MOT15 that MOT17 annotates again. The lengths are equal, and in each pair over 90% of
#: MOT15's boxes overlap one of MOT17's in the same frame.
_RELABELLED = {
    'Venice-2': 'MOT17-02',
    'ETH-Pedcross2': 'MOT17-05',
    'ADL-Rundle-6': 'MOT17-09',
    'ADL-Rundle-8': 'MOT17-10',
}


def video_of(name: str) -> str:
    """One name for all sequences that show the same video: MOT16-02 and MOT17-02-SDP are ``MOT17-02``."""
    if found := re.fullmatch(r'MOT1[67]-(\d\d)(-DPM|-FRCNN|-SDP)?', name):
        return f'MOT17-{found[1]}'
    return _RELABELLED.get(name, name)


class Span(NamedTuple):
    """The frames from ``start`` up to but excluding ``stop``, counted from 0."""

    use: Use
    video: str
    start: int
    stop: int


@dataclass(frozen=True)
class SeenFrames:
    """The frames that a model was trained, selected or tuned on. Videos are known by their names.

    Example:
        >>> seen = SeenFrames().add('trained', [sequence.split('first-half')])
        >>> seen.unseen(sequence).frames == sequence.split('second-half').frames
        True
    """

    spans: tuple[Span, ...] = ()

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        """Read a checkpoint's ``meta``, or any mapping that holds the entries of `to_meta`."""
        try:
            # mmlt 0.1 recorded only the training frames, as {name: (start, stop)}.
            trained_on = meta.get('trained_on', {})
            rows: list[Any] = [('trained', name, *frames) for name, frames in trained_on.items()]
            rows += meta.get('seen_frames', [])
            spans = [Span(use, video_of(name), int(start), int(stop)) for use, name, start, stop in rows]
        except (AttributeError, OverflowError, TypeError, ValueError):
            spans = None
        if spans is None or any(span.use not in get_args(Use) for span in spans):
            raise MmltError("The model's record of its training frames is damaged. Copy the file again.")
        return cls(tuple(spans))

    def to_meta(self) -> dict[str, Any]:
        """Entries for a checkpoint's ``meta``, as data that JSON can hold."""
        return {'seen_frames': [list(span) for span in self.spans]}

    def add(self, use: Use, sequences: Iterable[VideoSequence]) -> Self:
        """A record that also has the frames in use of ``sequences``."""
        added = [Span(use, video_of(s.name), s.frames[0], s.frames[-1] + 1) for s in sequences if s.frames]
        return type(self)(tuple(dict.fromkeys([*self.spans, *added])))

    def only(self, *uses: Use) -> Self:
        """The part of the record that is about some uses."""
        return type(self)(tuple(span for span in self.spans if span.use in uses))

    def uses(self, sequence: VideoSequence) -> list[Use]:
        """The ways in which a sequence's frames in use have shaped the model. Empty if they are all new."""
        return [use for use in get_args(Use) if self.only(use)._is_seen(sequence).any()]

    def unseen(self, sequence: VideoSequence) -> VideoSequence | None:
        """The longest stretch of a sequence's frames in use that is new to the model, or None."""
        is_seen = self._is_seen(sequence)
        if is_seen.all():
            return None
        if not is_seen.any():
            return sequence
        # With a seen frame put at each end, the changes alternate between a stretch's start and its stop.
        changes = np.flatnonzero(np.diff(is_seen, prepend=True, append=True))
        starts, stops = changes[0::2], changes[1::2]
        longest = np.argmax(stops - starts)
        return sequence.with_frames(sequence.frames[starts[longest] : stops[longest]])

    def _is_seen(self, sequence: VideoSequence) -> np.ndarray:
        """(F,) mask over the frames in use."""
        video = video_of(sequence.name)
        frames = np.arange(sequence.frames.start, sequence.frames.stop, sequence.frames.step)
        is_seen = np.zeros(len(frames), bool)
        for span in self.spans:
            if span.video == video:
                is_seen |= (frames >= span.start) & (frames < span.stop)
        return is_seen
