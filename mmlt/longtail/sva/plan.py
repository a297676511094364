"""SVA's plan: which cut-outs lengthen the tail tracks, and where they go. It needs no images."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import BoxTable, Columns
from mmlt.longtail.compositing import unhidden
from mmlt.longtail.settings import check_fraction
from mmlt.longtail.tails import TailThreshold, counted_rows, foreground_rows, is_tail, threshold_for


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
        predicted: (N,) True for prediction continuation, False for backtracking.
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
        kinds = np.full(len(frames), predicted)
        return cls(
            frames, sources.ids, sources.labels, boxes, _seen(sources), sources.frames, sources.boxes, kinds
        )

    def at(self, frame: int) -> 'Pastes':
        """The rows of one frame, as views."""
        return self[slice(*np.searchsorted(self.frames, (frame, frame + 1)))]


@dataclass(frozen=True)
class Planner:
    """Plans pastes as a pure function of the annotations and these settings.

    Attributes:
        tail_threshold: T_j, as `threshold_for` takes it.
        visibility_threshold: T_v, the least visibility of a source for prediction continuation.
        filtered: Skip poor sources, and make each prediction one walk. False is the paper's behaviour.
        min_visibility: When filtering, the least share of a box in view, where it is cut and where it lands.
        min_size: When filtering, the least ratio of a box's longer side to the frame's. The default is 70
            pixels at 1080p, under which SAM's masks are blobs.
        seed: Of the draws of prediction continuation.
    """

    tail_threshold: TailThreshold = 120
    visibility_threshold: float = 1.0
    filtered: bool = True
    min_visibility: float = 0.5
    min_size: float = 0.036
    seed: int = 0

    def __post_init__(self) -> None:
        check_fraction(
            visibility_threshold=self.visibility_threshold,
            min_visibility=self.min_visibility,
            min_size=self.min_size,
        )

    def plan(self, sequence: VideoSequence) -> Pastes:
        """All the pastes of a sequence. Sources and targets lie within its frames in use."""
        rows, foreground = counted_rows(sequence), foreground_rows(sequence)
        size = np.array(sequence.size or rows.boxes[:, 2:].max(axis=0, initial=1))
        _, tracks, lengths = np.unique(rows.ids, return_inverse=True, return_counts=True)
        ends = np.zeros_like(lengths)
        np.maximum.at(ends, tracks, rows.frames)
        tail = is_tail(lengths, threshold_for(sequence, self.tail_threshold))[tracks]
        rows, ends = rows[tail], ends[tracks[tail]]

        usable = np.ones(len(rows), bool)
        if self.filtered:
            # Many data sets give no visibility, or a constant one, so the boxes get a say too.
            rows = replace(rows, visibility=np.minimum(_seen(rows), _unhidden_by_frame(rows, foreground)))
            large = (rows.boxes[:, 2:] - rows.boxes[:, :2]).max(axis=1) >= self.min_size * size.max()
            usable = (rows.labels >= 0) & large & (_seen(rows) >= self.min_visibility)

        mirrored = 2 * ends - rows.frames
        back = usable & (ends < mirrored) & (mirrored < sequence.frames.stop)
        parts = [Pastes.of(rows[back], mirrored[back], rows.boxes[back], predicted=False)]
        for track_id in np.unique(rows.ids[usable & (ends == sequence.frames.stop - 1)]):
            own = np.flatnonzero(rows.ids == track_id)
            parts.append(self._predict(sequence, rows[own], usable[own], size))
        pastes = Pastes.concatenate(parts)
        pastes = pastes[np.lexsort((pastes.ids, pastes.frames))]
        return self._behind_nearer(pastes, foreground) if self.filtered else pastes

    def _predict(
        self, sequence: VideoSequence, track: BoxTable, usable: np.ndarray, size: np.ndarray
    ) -> Pastes:
        """Fill the frames before a track that lasts to the end, at positions that it would reach later."""
        frames = np.arange(max(sequence.frames.start, track.frames[0] - len(track) + 1), track.frames[0])
        if not len(frames):
            return Pastes.of(track[:0], frames, track.boxes[:0], predicted=True)

        sources = track[usable]
        whole = (sources.boxes[:, :2] > 0).all(axis=1) & (sources.boxes[:, 2:] < size).all(axis=1)
        if self.filtered and whole.any():
            sources = sources[whole]
        sources = sources[_seen(sources) >= min(self.visibility_threshold, _seen(sources).max())]

        rng = np.random.default_rng([self.seed, zlib.crc32(sequence.name.encode()), track.ids[0]])
        room = size - (sources.boxes[:, 2:] - sources.boxes[:, :2]).max(axis=0)
        sources = sources[self._draw(rng, len(sources), len(frames))]
        boxes = sources.boxes
        corners = _kalman_corners(track, len(sequence.frames) - len(track), room)
        # Half an object stays at the edge that cut it.
        if len(corners) and (whole.any() or not self.filtered):
            shifts = corners[self._draw(rng, len(corners), len(frames))] - boxes[:, :2]
            boxes = boxes + np.tile(np.trunc(shifts), 2)
        return Pastes.of(sources, frames, boxes, predicted=True)

    def _draw(self, rng: np.random.Generator, choices: int, count: int) -> np.ndarray:
        """Indices below ``choices``: a walk to and fro from a random start or, unfiltered, independent."""
        if not self.filtered:
            return rng.integers(choices, size=count)
        steps = (rng.integers(choices) + np.arange(count)) % (2 * choices)
        return np.minimum(steps, 2 * choices - 1 - steps)

    def _behind_nearer(self, pastes: Pastes, foreground: BoxTable) -> Pastes:
        """Drop the pastes that real objects would hide, and lower the visibility of the rest."""
        in_view = _unhidden_by_frame(pastes, foreground)
        pastes = replace(pastes, visibility=pastes.visibility * in_view)[in_view >= self.min_visibility]
        return replace(pastes, visibility=pastes.visibility * _unhidden_by_frame(pastes, pastes))


def _seen(rows: BoxTable) -> np.ndarray:
    """Visibility, which is 1 where unknown."""
    return np.ones(len(rows)) if rows.visibility is None else np.fmin(rows.visibility, 1)


def _unhidden_by_frame(rows: BoxTable | Pastes, others: BoxTable | Pastes) -> np.ndarray:
    frames = np.unique(rows.frames)
    spans = (np.searchsorted(table.frames, (frames, frames + 1)).T for table in (rows, others))
    shares = np.empty(len(rows))
    for (start, stop), (first, last) in zip(*spans, strict=True):
        shares[start:stop] = unhidden(rows.boxes[start:stop], others.boxes[first:last])
    return shares


def _kalman_corners(track: BoxTable, steps: int, room: np.ndarray) -> np.ndarray:
    """Where a track's top-left corner is heading, for as long as it stays between 0 and ``room``.

    Returns:
        (N, 2) for up to ``steps`` frames ahead or, if it leaves at once, the filtered corners that fit.
    """
    from filterpy.kalman import KalmanFilter  # it imports scipy.stats, which takes a second

    corners = track.boxes[:, :2]
    observations = np.hstack([corners, np.gradient(corners, track.frames, axis=0)])
    kalman = KalmanFilter(dim_x=4, dim_z=4)
    kalman.x, kalman.H, kalman.R = observations[0], np.eye(4), np.diag([10, 10, 0.1, 1])
    drift, noise = np.eye(4, k=2), np.diag([0.001, 1, 0.01, 0.1])
    filtered = [corners[0]]
    for gap, observation in zip(np.diff(track.frames), observations[1:], strict=True):
        kalman.predict(F=kalman.F + gap * drift, Q=gap * noise)
        kalman.update(observation)
        filtered.append(kalman.x[:2])

    past, ahead = np.array(filtered), kalman.x[:2] + np.arange(1, steps + 1)[:, None] * kalman.x[2:]
    past_fits, ahead_fits = (((path >= 0) & (path <= room)).all(axis=1) for path in (past, ahead))
    ahead = ahead[np.logical_and.accumulate(ahead_fits)]
    return ahead if len(ahead) else past[past_fits]
