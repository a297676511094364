"""Which cut-outs SVA pastes to lengthen the tail tracks, and where. It needs no images."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Columns
from mmlt.longtail.compositing import spares_others, unhidden
from mmlt.longtail.settings import check_fraction
from mmlt.longtail.tails import TailThreshold, counted_rows, foreground_rows, is_tail, threshold_for

_PROCESS_NOISE = np.diag([0.001, 1, 0.01, 0.1])
_MEASUREMENT_NOISE = np.diag([10, 10, 0.1, 1])
_MOST_REVISITS = 100
_VIEWS = 16  # A track's revisits are cut from at most this many of its frames, which bounds the segmenting.


@dataclass(frozen=True, eq=False)
class Pastes(Columns):
    """The boxes that SVA adds to one sequence, sorted by frame and then by id.

    Attributes:
        frames: (N,) the frames pasted into.
        ids: (N,) track ids as in the file.
        labels: (N,) class indices; -1 is pasted but not trained on.
        boxes: (N, 4) where each lands.
        visibility: (N,) in [0, 1].
        source_frames: (N,) the frames cut from.
        source_boxes: (N, 4) the boxes there.
        predicted: (N,) True for prediction, False for backtracking and revisits.
    """

    frames: np.ndarray
    ids: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    visibility: np.ndarray
    source_frames: np.ndarray
    source_boxes: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, sources: BoxTable, frames: np.ndarray, boxes: np.ndarray, predicted: bool) -> 'Pastes':
        """Annotation rows, copied to other frames and places."""
        visibility, kinds = _visibility(sources), np.full(len(frames), predicted)
        return cls(
            frames, sources.ids, sources.labels, boxes, visibility, sources.frames, sources.boxes, kinds
        )

    def at(self, frame: int) -> 'Pastes':
        """The rows of one frame, as views."""
        return self[slice(*np.searchsorted(self.frames, (frame, frame + 1)))]


@dataclass(frozen=True)
class SVASettings:
    """All that decides SVA's pastes, besides the annotations.

    Attributes:
        tail_threshold: T_j, as `threshold_for` takes it.
        visibility_threshold: T_v, the least visibility of a source for prediction.
        filtered: Skip poor sources and pastes that would hide someone, and make each prediction a continuous
            path. False is the paper's behaviour.
        min_visibility: When filtering, the least share of a box in view, where it is cut and where it lands.
            An object that pastes cover must keep at least this share of its visible part.
        min_size: When filtering, the least ratio of a box's longer side to the frame's. The default is 70
            pixels at 1080p, under which SAM's masks are blobs.
        seed: Of the draws of prediction and of revisits.
        revisits: How many more tail objects to try pasting into each frame. See `_revisit`.
    """

    tail_threshold: TailThreshold = None
    visibility_threshold: float = 1.0
    filtered: bool = True
    min_visibility: float = 0.5
    min_size: float = 0.036
    seed: int = 0
    revisits: int = 0

    def __post_init__(self) -> None:
        check_fraction(
            visibility_threshold=self.visibility_threshold,
            min_visibility=self.min_visibility,
            min_size=self.min_size,
        )
        if not (isinstance(self.revisits, int) and 0 <= self.revisits <= _MOST_REVISITS):
            raise MmltError(
                f'revisits must be a whole number from 0 to {_MOST_REVISITS}, not {self.revisits!r}.'
            )


def plan_pastes(sequence: VideoSequence, settings: SVASettings) -> Pastes:
    """All the pastes of a sequence. Their sources and targets are frames that are trained on.

    Example:
        >>> pastes = plan_pastes(sequence, SVASettings(tail_threshold=120))
        >>> pastes.at(frame).boxes
    """
    rows, foreground = counted_rows(sequence), foreground_rows(sequence)
    size = np.array(sequence.size or rows.boxes[:, 2:].max(axis=0, initial=1))
    frames = _open_frames(sequence)
    _, tracks, lengths = np.unique(rows.ids, return_inverse=True, return_counts=True)
    in_tail = is_tail(lengths, threshold_for(sequence, settings.tail_threshold))[tracks]
    rows = rows[in_tail & np.isin(rows.frames, frames)]

    usable = np.ones(len(rows), bool)
    if settings.filtered:
        rows = replace(rows, visibility=_in_view(rows, foreground))
        large = (rows.boxes[:, 2:] - rows.boxes[:, :2]).max(axis=1) >= settings.min_size * size.max()
        usable = (rows.labels >= 0) & large & (_visibility(rows) >= settings.min_visibility)

    # From here, time is counted in places among ``frames``, which may have a step or gaps.
    rows = replace(rows, frames=frames.searchsorted(rows.frames))
    last_places = _last_of_each_track(rows)
    # Backtracking plays a track backwards from its last frame, where it stood.
    mirrored = 2 * last_places - rows.frames
    back = usable & (last_places < mirrored) & (mirrored < len(frames))
    parts = [Pastes.of(rows[back], mirrored[back], rows.boxes[back], predicted=False)]
    for track_id in np.unique(rows.ids[usable & (last_places == len(frames) - 1)]):
        own = np.flatnonzero(rows.ids == track_id)
        rng = np.random.default_rng([settings.seed, zlib.crc32(sequence.name.encode()), track_id])
        parts.append(_predict(rows[own], usable[own], size, settings, rng))
    pastes = Pastes.concatenate(parts)
    pastes = _sorted(
        replace(pastes, frames=frames[pastes.frames], source_frames=frames[pastes.source_frames])
    )
    if settings.revisits:
        sources = replace(rows, frames=frames[rows.frames])[usable]
        rng = np.random.default_rng([settings.seed, zlib.crc32(sequence.name.encode())])
        revisits = _revisit(sources, frames, settings.revisits, rng)
        is_absent = ~_has_track_in_frame(revisits, foreground) & ~_has_track_in_frame(revisits, pastes)
        # A revisit behind a real object would need a mask of that object too.
        is_unoccluded = _unhidden_by_frame(revisits, foreground) == 1
        pastes = _sorted(Pastes.concatenate([pastes, revisits[is_absent & is_unoccluded]]))
    return _keep_labels_true(pastes, foreground, settings.min_visibility) if settings.filtered else pastes


def _sorted(pastes: Pastes) -> Pastes:
    return pastes[np.lexsort((pastes.ids, pastes.frames))]


def _open_frames(sequence: VideoSequence) -> np.ndarray:
    """(F,) the frames that are trained on or, without images, would be."""
    if sequence.has_images:
        return sequence.training_frames
    in_use = sequence.frames
    return np.setdiff1d(np.arange(in_use.start, in_use.stop, in_use.step), sequence.unannotated)


def _last_of_each_track(rows: BoxTable) -> np.ndarray:
    """(N,) the last frame of each row's track."""
    ids, tracks = np.unique(rows.ids, return_inverse=True)
    last = np.zeros(len(ids), np.int64)
    np.maximum.at(last, tracks, rows.frames)
    return last[tracks]


def _predict(
    track: BoxTable, usable: np.ndarray, size: np.ndarray, settings: SVASettings, rng: np.random.Generator
) -> Pastes:
    """Fill the frames before a track that lasts to the end, at positions that it would reach later."""
    frames = np.arange(max(0, track.frames[0] - len(track) + 1), track.frames[0])
    if not len(frames):
        return Pastes.of(track[:0], frames, track.boxes[:0], predicted=True)

    sources = track[usable]
    whole = (sources.boxes[:, :2] > 0).all(axis=1) & (sources.boxes[:, 2:] < size).all(axis=1)
    if settings.filtered and whole.any():
        sources = sources[whole]
    visibility = _visibility(sources)
    sources = sources[visibility >= min(settings.visibility_threshold, visibility.max())]

    draw = _walk if settings.filtered else np.random.Generator.integers
    room = size - (sources.boxes[:, 2:] - sources.boxes[:, :2]).max(axis=0)
    sources = sources[draw(rng, len(sources), size=len(frames))]
    boxes = sources.boxes
    corners = _kalman_corners(track, track.frames[-1] + 1 - len(track), room)
    # An object that the frame's edge cuts off is not moved, or half of it would stand in the open.
    if len(corners) and (whole.any() or not settings.filtered):
        shifts = corners[draw(rng, len(corners), size=len(frames))] - boxes[:, :2]
        boxes = boxes + np.tile(np.trunc(shifts), 2)
    return Pastes.of(sources, frames, boxes, predicted=True)


def _revisit(sources: BoxTable, frames: np.ndarray, count: int, rng: np.random.Generator) -> Pastes:
    """Put ``count`` different tracks into each of ``frames``, each at a place where it once stood.

    Continuing a track can at most double it. Revisits draw all tracks with equal chances, so the shortest
    gains as many boxes as any other, and has other neighbours each time.
    """
    views = _views_of_each_track(sources)
    count = min(count, len(views))
    tracks = np.array([rng.choice(len(views), count, replace=False) for _ in frames], int).ravel()
    chosen = sources[views[tracks, rng.integers(_VIEWS, size=len(tracks))]]
    return Pastes.of(chosen, frames.repeat(count), chosen.boxes, predicted=False)


def _views_of_each_track(sources: BoxTable) -> np.ndarray:
    """(tracks, `_VIEWS`) indices of rows, spread evenly over the more visible half of each track."""
    visibility, by_track = _visibility(sources), np.argsort(sources.ids, kind='stable')
    _, starts, lengths = np.unique(sources.ids[by_track], return_index=True, return_counts=True)
    views = np.empty((len(starts), _VIEWS), np.int64)
    for track, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        own = by_track[start : start + length]
        visible = own[visibility[own] >= np.median(visibility[own])]
        views[track] = visible[np.linspace(0, len(visible) - 1, _VIEWS).round().astype(int)]
    return views


def _has_track_in_frame(pastes: Pastes, rows: BoxTable | Pastes) -> np.ndarray:
    """(N,) whether ``rows`` already has each paste's track in the paste's frame."""
    found = np.empty(len(pastes), bool)
    for own, same_frame in _frame_spans(pastes, rows):
        found[own] = (pastes.ids[own, None] == rows.ids[same_frame]).any(axis=1)
    return found


def _walk(rng: np.random.Generator, choices: int, size: int) -> np.ndarray:
    """Indices below ``choices`` that go to and fro from a random start."""
    steps = (rng.integers(choices) + np.arange(size)) % (2 * choices)
    return np.minimum(steps, 2 * choices - 1 - steps)


def _keep_labels_true(pastes: Pastes, foreground: BoxTable, min_visibility: float) -> Pastes:
    """Drop the pastes that would be hidden or would hide someone, and lower the visibility of the rest."""
    uncovered = _unhidden_by_frame(pastes, foreground)
    pastes = replace(pastes, visibility=pastes.visibility * uncovered)[uncovered >= min_visibility]
    kept = np.empty(len(pastes), bool)
    for own, same_frame in _frame_spans(pastes, foreground):
        real = foreground[same_frame]
        in_view = np.minimum(_visibility(real), unhidden(real.boxes, real.boxes))
        kept[own] = spares_others(
            pastes.boxes[own], pastes.visibility[own], real.boxes, in_view, min_visibility
        )
    pastes = pastes[kept]
    return replace(pastes, visibility=pastes.visibility * _unhidden_by_frame(pastes, pastes))


def _visibility(rows: BoxTable) -> np.ndarray:
    """As annotated, and 1 where unknown."""
    return np.ones(len(rows)) if rows.visibility is None else np.fmin(rows.visibility, 1)


def _in_view(rows: BoxTable, foreground: BoxTable) -> np.ndarray:
    """Many data sets give no visibility, or a constant one, so the boxes get a say too."""
    return np.minimum(_visibility(rows), _unhidden_by_frame(rows, foreground))


def _unhidden_by_frame(rows: BoxTable | Pastes, others: BoxTable | Pastes) -> np.ndarray:
    shares = np.empty(len(rows))
    for own, same_frame in _frame_spans(rows, others):
        shares[own] = unhidden(rows.boxes[own], others.boxes[same_frame])
    return shares


def _frame_spans(rows: BoxTable | Pastes, others: BoxTable | Pastes) -> Iterator[tuple[slice, slice]]:
    """For each frame of ``rows``, its span there and in ``others``."""
    frames = np.unique(rows.frames)
    spans = (np.searchsorted(table.frames, (frames, frames + 1)).T for table in (rows, others))
    for own, same_frame in zip(*spans, strict=True):
        yield slice(*own), slice(*same_frame)


def _kalman_corners(track: BoxTable, steps: int, room: np.ndarray) -> np.ndarray:
    """Where a track's top-left corner is heading, for as long as it stays between 0 and ``room``.

    Returns:
        (N, 2) for up to ``steps`` frames ahead or, if it leaves at once, the filtered corners that fit.
    """
    corners = track.boxes[:, :2]
    observations = np.hstack([corners, np.gradient(corners, track.frames, axis=0)])
    states = _filter(observations, np.diff(track.frames))
    position, velocity = states[-1, :2], states[-1, 2:]
    past, ahead = states[:, :2], position + np.arange(1, steps + 1)[:, None] * velocity
    past_fits, ahead_fits = (((path >= 0) & (path <= room)).all(axis=1) for path in (past, ahead))
    ahead = ahead[np.logical_and.accumulate(ahead_fits)]
    return ahead if len(ahead) else past[past_fits]


def _filter(observations: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The (N, 4) states of a constant-velocity Kalman filter that observes x, y and their velocities."""
    states, covariance = [observations[0]], np.eye(4)
    for gap, observation in zip(gaps, observations[1:], strict=True):
        transition = np.eye(4) + gap * np.eye(4, k=2)
        predicted = transition @ states[-1]
        covariance = transition @ covariance @ transition.T + gap * _PROCESS_NOISE
        gain = covariance @ np.linalg.inv(covariance + _MEASUREMENT_NOISE)
        states.append(predicted + gain @ (observation - predicted))
        covariance = covariance - gain @ covariance
    return np.array(states)
