"""Joining tracklets end to start, the surest links first.

Each round describes both ends of every tracklet, gives each plausible pair of an end and a start a gain, and
finds the best assignment. Early rounds make only the links that beat their rivals by a margin, so that the
hard choices are made last, between longer tracklets.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmlt.core.assignment import assign
from mmlt.core.association.offline.appearance import AppearanceScale, mean_embeddings
from mmlt.core.association.offline.model import Model
from mmlt.core.association.offline.rows import LinearMotion, Rows, counting_within, fit_line
from mmlt.core.association.offline.scene import Scene, leaves_view
from mmlt.core.association.pool import similarity
from mmlt.core.boxes import paired_iou, to_corners

_MARGIN = 3.0  # By how much a link of the first round must beat its rivals.
_SHORT_GAP = 2.0  # Seconds across which the rounds before the last link.
_HANDOVER = 0.3  # Seconds by which a tracklet may start before the one that it continues has ended.
_COASTING = 0.2  # Divided by the swerve, the seconds for which an unseen object keeps its velocity.
_APPEARANCE_WINDOW = 3.0  # seconds
_WAITS = (0.0, 0.6, 1.5, 4.0)  # Starts are sought this many seconds after an end,
_NEIGHBOURS = 6  # this many each time,
_SIZES_A_SECOND = 3.0  # with a second counting as this distance.
_LONGEST_COURSE = 1.5  # Seconds for which an end is carried on in that search.
_LOOKALIKES = 2000  # An end is compared by appearance with about this many of the starts that follow it,
_LONGEST_ABSENCE = 120.0  # within this many seconds.


class _Side(NamedTuple):
    """The starts, or the ends, of T tracklets.

    Attributes:
        rows: (T,) their rows.
        times: (T,).
        motion: Where they are, and where they are going.
        log_height: (T,) over a second.
        is_at_edge: (T,) whether they are coming into view, or leaving it.
        embeddings: (T, D) mean embeddings; D is 0 without any.
    """

    rows: np.ndarray
    times: np.ndarray
    motion: LinearMotion
    log_height: np.ndarray
    is_at_edge: np.ndarray
    embeddings: np.ndarray


class Linker:
    """Links the tracklets of one video.

    Args:
        model: The constants.
        scene: What is known of the video.
        appearance: The embeddings, if any.
        online_ids: (M,) the id that each of `Rows.sources` had before it was cut.
        link_gap: The longest gap across which tracklets are linked without help from appearance.
        link_iou: The least overlap of two such tracklets, carried on to the middle of their gap.
    """

    def __init__(
        self,
        model: Model,
        scene: Scene,
        appearance: AppearanceScale | None,
        online_ids: np.ndarray,
        link_gap: float,
        link_iou: float,
    ) -> None:
        self._model, self._scene, self._appearance = model, scene, appearance
        self._online_ids, self._link_gap, self._link_iou = online_ids, link_gap, link_iou

    def link(self, rows: Rows) -> Rows:
        """Give linked tracklets one id."""
        if self._appearance is not None:  # Only then have the tracks been cut.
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
        if self._appearance is not None:
            gains += self._appearance_gains(self._appearance, rows, ends, starts, earlier, later)
        chosen = _best_links(earlier, later, gains, len(first), margin)
        return _join(rows, earlier[chosen], later[chosen])

    def _candidates(
        self, rows: Rows, ends: _Side, starts: _Side, successors: np.ndarray, is_last: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and the later tracklet of each pair that is worth a gain, sorted by the earlier."""
        tables = [successors[:, None], *_nearby(ends, starts, _WAITS if is_last else _WAITS[:2])]
        if is_last and self._appearance is not None and self._link_gap:
            tables.append(_lookalikes(ends, starts))
        # Row t lists the starts that may follow end t. Once it is sorted, a rise marks each once, and no -1.
        table = np.sort(np.hstack(tables), axis=1)
        earlier, columns = (np.diff(table, axis=1, prepend=-1) > 0).nonzero()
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
        """The starts at the rows ``near`` if ``inwards`` is 1, or the ends there if it is -1."""
        motion = fit_line(rows, near, inwards * self._scene.window)
        beyond = motion.after(np.full(len(near), -inwards * self._scene.window))
        picked, weights = rows.sample(near, rows.reach(near, inwards * 1.0))
        embeddings = np.empty((len(near), 0))
        if self._appearance is not None:
            window = inwards * _APPEARANCE_WINDOW
            embeddings = mean_embeddings(rows, self._appearance.embeddings, near, window)
        return _Side(
            rows=near,
            times=rows.times[near],
            motion=motion,
            log_height=np.average(np.log(rows.boxes[picked, 3]), axis=1, weights=weights),
            is_at_edge=leaves_view(motion.boxes, beyond, self._scene.view),
            embeddings=embeddings,
        )

    def _online_successors(self, rows: Rows, ends: _Side, starts: _Side) -> np.ndarray:
        """(T,) the tracklet that continued each one before the tracks were cut; -1 if there is none."""
        end_ids = self._online_ids[rows.sources[ends.rows]]
        start_ids = self._online_ids[rows.sources[starts.rows]]
        # Among the starts, sorted by their old id and then by time, it is the first after the end.
        order = np.lexsort((starts.times, start_ids))
        keys = np.rec.fromarrays([start_ids[order], starts.times[order]])
        places = keys.searchsorted(np.rec.fromarrays([end_ids, ends.times]), 'right')
        following = order[places.clip(max=len(order) - 1)]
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
        """What boxes and scores say for each pair of tracklets."""
        model, scene = self._model, self._scene
        gap = np.maximum(starts.times[later] - ends.times[earlier], 0)
        gains = model.link - model.turnover * np.log(10 * scene.turnover) - model.gap * np.log1p(gap)

        # If the object kept its course, both tracklets meet when carried on to the middle of the gap.
        one, other = ends.motion.after(gap / 2, earlier), starts.motion.after(-gap / 2, later)
        iou = paired_iou(to_corners(one), to_corners(other))
        gains += model.overlap * iou**2

        # If not, they are still near each other when they come to rest.
        coasting_time = _COASTING / scene.swerve[0]
        coasting = -coasting_time * np.expm1(-gap / 2 / coasting_time)  # as the velocity decays
        one, other = ends.motion.after(coasting, earlier), starts.motion.after(-coasting, later)
        sizes = (one[:, 2:] + other[:, 2:]) / 2
        usual_distance = model.drift * np.sqrt(scene.swerve[:2] * (gap[:, None] + 0.1))
        distance = (other - one)[:, :2] / sizes
        gains -= model.distance * _robust_cost(distance / usual_distance)
        change = starts.motion.velocities[later] - ends.motion.velocities[earlier]
        gains -= model.velocity_change * _robust_cost(change[:, :2] / sizes / scene.swerve[:2])
        gains -= model.height_change * np.abs(starts.log_height[later] - ends.log_height[earlier])
        gains -= model.out_of_view * (ends.is_at_edge[earlier] | starts.is_at_edge[later])

        # A short or weak tracklet may be clutter.
        lengths = ends.rows - starts.rows + 1
        seconds = np.minimum(lengths * scene.interval, 5.0)
        confidence = np.add.reduceat(rows.confidence, starts.rows) / lengths
        quality = model.length * np.log(np.minimum(seconds[earlier], seconds[later]))
        quality += model.confidence * (np.minimum(confidence[earlier], confidence[later]) - 0.85)

        # Beyond the user's limits, boxes may speak against a new link, but only appearance can make one.
        new_gains = gains + quality
        is_barred = (gap > self._link_gap + scene.interval) | (iou < self._link_iou)
        new_gains[is_barred] = np.minimum(new_gains[is_barred], 0)
        # Boxes alone never overrule the online tracker, which followed the object frame by frame.
        return np.where(is_online, model.online + np.maximum(gains, 0), new_gains)

    def _appearance_gains(
        self,
        appearance: AppearanceScale,
        rows: Rows,
        ends: _Side,
        starts: _Side,
        earlier: np.ndarray,
        later: np.ndarray,
    ) -> np.ndarray:
        """What appearance says for each pair. It counts in full once both have five clear detections."""
        model = self._model
        has_embeddings = ends.embeddings.any(axis=1) & starts.embeddings.any(axis=1)
        weights = np.add.reduceat(rows.weights, starts.rows) * has_embeddings
        trust = np.sqrt(np.minimum(weights[earlier], weights[later]).clip(0, 5) / 5)
        cosines = similarity(ends.embeddings, starts.embeddings, earlier, later)
        # After a long gap the candidates are many, so only a distance that two objects seldom have counts.
        is_long = starts.times[later] - ends.times[earlier] > _SHORT_GAP
        strict = min(model.neutral_dissimilarity, 1 - model.impostor_margin / appearance.separation)
        neutral = np.where(is_long, strict, model.neutral_dissimilarity)
        weight = model.appearance * appearance.separation**2 * trust
        return weight * (neutral - appearance.dissimilarity(cosines))


def _robust_cost(deviations: np.ndarray) -> np.ndarray:
    """The negative log likelihood of each row under a heavy-tailed (Cauchy) distribution, up to constants."""
    return np.log1p(np.vecdot(deviations, deviations))


def _nearby(ends: _Side, starts: _Side, waits: tuple[float, ...]) -> list[np.ndarray]:
    """For each wait, a (T, K) table of the starts nearest in space and time to where each end is by then."""
    from scipy.spatial import KDTree  # Online tracking imports this module too, and need not wait for SciPy.

    unit = np.median(starts.motion.boxes[:, 2:], axis=0)

    def points(boxes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.column_stack([boxes[:, :2] / unit, times * _SIZES_A_SECOND])

    tree = KDTree(points(starts.motion.boxes, starts.times), balanced_tree=False)
    ranks = range(1, 1 + min(_NEIGHBOURS, tree.n))
    tables = []
    for wait in waits:
        expected = ends.motion.after(np.full(tree.n, min(wait, _LONGEST_COURSE)))
        _, nearest = tree.query(points(expected, ends.times + wait), ranks)
        tables.append(nearest)
    return tables


def _lookalikes(ends: _Side, starts: _Side) -> np.ndarray:
    """A (T, K) table of the later starts that look most like each end, padded with -1."""
    table = np.full((len(ends.rows), _NEIGHBOURS), -1)
    by_end, by_start = ends.times.argsort(), starts.times.argsort()
    start_times = starts.times[by_start]
    for block in np.array_split(by_end, 1 + len(by_end) // 256):
        earliest = start_times.searchsorted(ends.times[block[0]])
        following = by_start[earliest : earliest + _LOOKALIKES]
        gaps = starts.times[following] - ends.times[block, None]
        # Of several that look the same, as one object's later tracklets do, the soonest comes first.
        cosines = ends.embeddings[block] @ starts.embeddings[following].T
        likeness = np.where(gaps > 0, cosines - 1e-4 * gaps, -np.inf)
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
    """Append each of the tracklets ``later`` to its tracklet in ``earlier``."""
    first, last = rows.bounds()
    # Each tracklet points to the one before it, and by doubling comes to point to the first of its chain.
    heads = np.arange(len(first))
    heads[later] = earlier
    while not np.array_equal(heads[heads], heads):
        heads = heads[heads]
    order = np.lexsort((rows.times[first], heads))
    lengths = (last - first + 1)[order]
    moved = np.repeat(first[order], lengths) + counting_within(lengths)  # the rows, chain after chain

    # In a handover, the later tracklet loses the rows that the earlier one has too.
    ended = np.full(len(first), -np.inf)
    ended[later] = rows.times[last[earlier]]
    is_kept = rows.times[moved] > np.repeat(ended[order], lengths)
    return replace(rows[moved[is_kept]], ids=np.repeat(heads[order], lengths)[is_kept])
