"""Joining pieces of tracks end to start, the surest links first.

Each round describes both ends of every piece, gives each plausible pair of an end and a start a gain, and
finds the best assignment. Early rounds make only the links that beat their rivals by a margin, so that the
hard choices are made last, between longer pieces.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mmlt.core.assignment import assign
from mmlt.core.association.offline.looks import Looks
from mmlt.core.association.offline.model import Model
from mmlt.core.association.offline.rows import Heading, Rows, Scene, heading, leaves_view, mean_looks
from mmlt.core.association.pool import similarity
from mmlt.core.boxes import paired_iou, to_corners

_MARGIN = 3.0
_SHORT_GAP = 2.0  # seconds
_HANDOVER = 0.3  # Seconds by which a piece may start before the one that it continues has ended.
_COASTING = 0.2  # An unseen object is expected to keep its velocity for this many seconds over the swerve.
_LOOKS_WINDOW = 3.0  # seconds
_WAITS = (0.0, 0.6, 1.5, 4.0)  # Starts are sought this many seconds after an end,
_NEIGHBOURS = 6  # this many each time,
_SIZES_A_SECOND = 3.0  # with a second counting as this distance.
_LOOKALIKES = 2000  # An end is compared by its looks with about this many of the starts that follow it,
_LONGEST_ABSENCE = 120.0  # within this many seconds.


class _Side(NamedTuple):
    """The starts, or the ends, of T pieces.

    Attributes:
        rows: (T,) their rows.
        times: (T,).
        heading: Where they are, and where they are going.
        log_height: (T,) over a second.
        is_at_edge: (T,) whether they are coming into view, or leaving it.
        looks: (T, D) mean embeddings; D is 0 without any.
    """

    rows: np.ndarray
    times: np.ndarray
    heading: Heading
    log_height: np.ndarray
    is_at_edge: np.ndarray
    looks: np.ndarray


class Linker:
    """Links the pieces of one video's tracks.

    Args:
        model: The constants.
        scene: What is known of the video.
        looks: The embeddings, if any.
        online_ids: (M,) the id that each of `Rows.sources` had before it was cut.
        link_gap: The longest gap across which pieces are linked without help from their looks.
        link_iou: The least overlap of two such pieces, carried on to the middle of their gap.
    """

    def __init__(
        self,
        model: Model,
        scene: Scene,
        looks: Looks | None,
        online_ids: np.ndarray,
        link_gap: float,
        link_iou: float,
    ) -> None:
        self._model, self._scene, self._looks = model, scene, looks
        self._online_ids, self._link_gap, self._link_iou = online_ids, link_gap, link_iou

    def link(self, rows: Rows) -> Rows:
        """Give linked pieces one id."""
        if self._looks is not None:  # Only then have the tracks been cut.
            for margin in _MARGIN, -np.inf:
                rows = self._round(rows, margin, is_last=False)
        return self._round(rows, -np.inf, is_last=True)

    def _round(self, rows: Rows, margin: float, is_last: bool) -> Rows:
        """Link across short gaps or, in the last round, across any."""
        first, last = rows.bounds()
        ends, starts = self._describe(rows, last, -1), self._describe(rows, first, 1)
        successors = self._online_successors(rows, ends, starts)
        earlier, later = self._candidates(rows, ends, starts, successors, is_last)
        is_online = successors[earlier] == later
        gains = self._box_gains(rows, ends, starts, earlier, later, is_online)
        if self._looks is not None:
            gains += self._looks_gains(self._looks, rows, ends, starts, earlier, later)
        chosen = _best_links(earlier, later, gains, len(first), margin)
        return _join(rows, earlier[chosen], later[chosen])

    def _candidates(
        self, rows: Rows, ends: _Side, starts: _Side, successors: np.ndarray, is_last: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and the later piece of each pair that is worth a gain, sorted by the earlier."""
        tables = [successors[:, None], *_nearby(ends, starts, _WAITS if is_last else _WAITS[:2])]
        if is_last and self._looks is not None and self._link_gap:
            tables.append(_lookalikes(ends, starts))
        table = np.sort(np.hstack(tables), axis=1)
        earlier, columns = (np.diff(table, axis=1, prepend=-1) > 0).nonzero()  # Each pair once, and no -1.
        later = table[earlier, columns]

        gap = starts.times[later] - ends.times[earlier]
        shortest, longest = (-_HANDOVER, _LONGEST_ABSENCE) if is_last else (0, _SHORT_GAP)
        is_possible = (gap > shortest) & (gap <= longest)
        is_possible &= starts.times[later] > starts.times[earlier]
        is_possible &= ends.times[later] > ends.times[earlier]
        is_possible &= rows.labels[ends.rows[earlier]] == rows.labels[starts.rows[later]]
        is_kept = is_possible | (successors[earlier] == later)
        return earlier[is_kept], later[is_kept]

    def _describe(self, rows: Rows, near: np.ndarray, inwards: int) -> _Side:
        """``inwards`` is 1 if the rest of each piece comes after its row in ``near``, and else -1."""
        course = heading(rows, near, inwards * self._scene.window)
        beyond = course.after(np.full(len(near), -inwards * self._scene.window))
        picked, weights = rows.sample(near, rows.reach(near, inwards * 1.0))
        looks = np.empty((len(near), 0))
        if self._looks is not None:
            looks = mean_looks(rows, self._looks.embeddings, near, inwards * _LOOKS_WINDOW)
        return _Side(
            rows=near,
            times=rows.times[near],
            heading=course,
            log_height=np.average(np.log(rows.boxes[picked, 3]), axis=1, weights=weights),
            is_at_edge=leaves_view(course.boxes, beyond, self._scene.view),
            looks=looks,
        )

    def _online_successors(self, rows: Rows, ends: _Side, starts: _Side) -> np.ndarray:
        """(T,) the piece that continued each one before the tracks were cut; -1 if there is none."""
        end_ids = self._online_ids[rows.sources[ends.rows]]
        start_ids = self._online_ids[rows.sources[starts.rows]]
        # Among the starts, sorted by their old id and then by time, it is the first after the end.
        order = np.lexsort((starts.times, start_ids))
        keys = np.rec.fromarrays([start_ids[order], starts.times[order]])
        following = order[keys.searchsorted(np.rec.fromarrays([end_ids, ends.times]), 'right') % len(order)]
        exists = (start_ids[following] == end_ids) & (starts.times[following] > ends.times)
        return np.where(exists, following, -1)

    def _box_gains(
        self,
        rows: Rows,
        ends: _Side,
        starts: _Side,
        earlier: np.ndarray,
        later: np.ndarray,
        is_online: np.ndarray,
    ) -> np.ndarray:
        """What boxes and scores say for each pair of pieces."""
        model, scene = self._model, self._scene
        gap = np.maximum(starts.times[later] - ends.times[earlier], 0)
        gains = model.link - model.turnover * np.log(10 * scene.turnover) - model.gap * np.log1p(gap)

        # If the object kept its course, both pieces meet when they are carried on to the middle of the gap.
        one, other = ends.heading.after(gap / 2, earlier), starts.heading.after(-gap / 2, later)
        iou = paired_iou(to_corners(one), to_corners(other))
        gains += model.overlap * iou**2

        # If not, they are still near each other when they come to rest.
        coasting_time = _COASTING / scene.swerve[0]
        coasting = -coasting_time * np.expm1(-gap / 2 / coasting_time)
        one, other = ends.heading.after(coasting, earlier), starts.heading.after(-coasting, later)
        sizes = (one[:, 2:] + other[:, 2:]) / 2
        usual_distance = model.drift * np.sqrt(scene.swerve[:2] * (gap[:, None] + 0.1))
        gains -= model.distance * _surprise((other - one)[:, :2] / sizes / usual_distance)
        change = starts.heading.velocities[later] - ends.heading.velocities[earlier]
        gains -= model.velocity_change * _surprise(change[:, :2] / sizes / scene.swerve[:2])
        gains -= model.height_change * np.abs(starts.log_height[later] - ends.log_height[earlier])
        gains -= model.out_of_view * (ends.is_at_edge[earlier] | starts.is_at_edge[later])

        # A short or doubtful piece may be clutter.
        lengths = ends.rows - starts.rows + 1
        seconds = np.minimum(lengths * scene.interval, 5.0)
        confidence = np.add.reduceat(rows.confidence, starts.rows) / lengths
        clutter = model.length * np.log(np.minimum(seconds[earlier], seconds[later]))
        clutter += model.confidence * (np.minimum(confidence[earlier], confidence[later]) - 0.85)

        is_barred = (gap > self._link_gap + scene.interval) | (iou < self._link_iou)
        new_gains = np.where(is_barred, np.minimum(gains + clutter, 0), gains + clutter)
        # Boxes alone never overrule the online tracker, which followed the object frame by frame.
        return np.where(is_online, model.online + np.maximum(gains, 0), new_gains)

    def _looks_gains(
        self, looks: Looks, rows: Rows, ends: _Side, starts: _Side, earlier: np.ndarray, later: np.ndarray
    ) -> np.ndarray:
        """What looks say for each pair. They count in full once both pieces have five clear detections."""
        model = self._model
        has_looks = ends.looks.any(axis=1) & starts.looks.any(axis=1)
        weights = np.add.reduceat(rows.weights, starts.rows) * has_looks
        trust = np.sqrt(np.minimum(weights[earlier], weights[later]).clip(0, 5) / 5)
        strangeness = looks.strangeness(similarity(ends.looks, starts.looks, earlier, later))
        # After a long gap the candidates are many, and looks count only if hardly any stranger has them.
        is_long = starts.times[later] - ends.times[earlier] > _SHORT_GAP
        strict = min(model.neutral_looks, 1 - model.stranger_margin / looks.separation)
        neutral = np.where(is_long, strict, model.neutral_looks)
        return model.appearance * looks.separation**2 * trust * (neutral - strangeness)


def _surprise(deviations: np.ndarray) -> np.ndarray:
    """Like the squared length of each row, but with heavy tails."""
    return np.log1p(np.vecdot(deviations, deviations))


def _nearby(ends: _Side, starts: _Side, waits: tuple[float, ...]) -> list[np.ndarray]:
    """For each wait, a (T, K) table of the starts nearest in space and time to where each end is by then."""
    unit = np.median(starts.heading.boxes[:, 2:], axis=0)

    def points(boxes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.column_stack([boxes[:, :2] / unit, times * _SIZES_A_SECOND])

    tree = KDTree(points(starts.heading.boxes, starts.times), balanced_tree=False)
    ranks = range(1, 1 + min(_NEIGHBOURS, tree.n))
    places = [ends.heading.after(np.full(tree.n, min(wait, 1.5))) for wait in waits]
    return [
        tree.query(points(boxes, ends.times + wait), ranks)[1]
        for boxes, wait in zip(places, waits, strict=True)
    ]


def _lookalikes(ends: _Side, starts: _Side) -> np.ndarray:
    """A (T, K) table of the later starts that look most like each end, padded with -1."""
    table = np.full((len(ends.rows), _NEIGHBOURS), -1)
    by_end, by_start = ends.times.argsort(), starts.times.argsort()
    start_times = starts.times[by_start]
    for block in np.array_split(by_end, 1 + len(by_end) // 256):
        earliest = start_times.searchsorted(ends.times[block[0]])
        following = by_start[earliest : earliest + _LOOKALIKES]
        gaps = starts.times[following] - ends.times[block, None]
        # Of several that look the same, as one object's later pieces do, the soonest comes first.
        likeness = np.where(gaps > 0, ends.looks[block] @ starts.looks[following].T - 1e-4 * gaps, -np.inf)
        best = np.argsort(-likeness, axis=1)[:, :_NEIGHBOURS]
        table[block, : best.shape[1]] = following[best]
    return table


def _best_links(
    earlier: np.ndarray, later: np.ndarray, gains: np.ndarray, count: int, margin: float
) -> np.ndarray:
    """The indices of the best assignment's pairs that gain ``margin`` more than any rival does."""
    chosen = assign(earlier, later, gains, (count, count))
    rivals = gains.copy()
    rivals[chosen] = 0
    best_for_end, best_for_start = np.zeros((2, count))
    np.maximum.at(best_for_end, earlier, rivals)
    np.maximum.at(best_for_start, later, rivals)
    best_rival = np.maximum(best_for_end[earlier[chosen]], best_for_start[later[chosen]])
    return chosen[gains[chosen] - best_rival > margin]


def _join(rows: Rows, earlier: np.ndarray, later: np.ndarray) -> Rows:
    """Append each of the pieces ``later`` to its piece in ``earlier``."""
    first, last = rows.bounds()
    # Each piece points to the one before it, and by doubling comes to point to the first of its chain.
    heads = np.arange(len(first))
    heads[later] = earlier
    while not np.array_equal(heads[heads], heads):
        heads = heads[heads]
    order = np.lexsort((rows.times[first], heads))
    lengths = (last - first + 1)[order]
    moved = np.arange(len(rows)) + np.repeat(first[order] - (lengths.cumsum() - lengths), lengths)

    # In a handover, the later piece loses the rows that the earlier one has too.
    ended = np.full(len(first), -np.inf)
    ended[later] = rows.times[last[earlier]]
    is_kept = rows.times[moved] > np.repeat(ended[order], lengths)
    return replace(rows[moved[is_kept]], ids=np.repeat(heads[order], lengths)[is_kept])
