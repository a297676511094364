import numpy as np
import pytest

from mmlt.core.association import build_associator
from tests.walkers import box, found, ids_over


def chained(**settings):
    return build_associator({'type': 'chained', **settings}, 30)


def walk(xs):
    """Pairs whose second box is the next frame's first."""
    return [found(box(x), next_boxes=[box(after)]) for x, after in zip(xs, [*xs[1:], -999], strict=True)]


def test_second_boxes_carry_ids_across_a_swap():
    associator = chained()
    associator.update(found(box(0), box(500), next_boxes=[box(500), box(0)]))
    tracks = associator.update(found(box(0.25), box(500)))
    assert tracks.ids.tolist() == [2, 1]
    assert tracks.boxes.tolist() == [box(0.25), box(500)]


@pytest.mark.parametrize(
    ('xs', 'expected'),
    [
        ([7], 7),
        ([0, 10], 10 + 3 * 10),
        ([0, 1, 2, 3, 23], 23 + 3 * 20),
        ([0, 3, 6, 9, 30, 60], 60 + 3 * (54 + 27 + 9) / 9),
        ([-500, 0, 3, 6, 9, 30, 60], 90),
    ],
)
def test_a_retained_track_moves_at_the_published_velocity(xs, expected):
    frames = [*walk(xs), found(), found(), found(box(expected))]
    assert ids_over(chained(min_iou=0.999), frames)[-1] == [1]


def test_velocity_counts_the_frames_that_were_missed():
    frames = [*walk([0, 10]), found(), found(box(30)), found(), found(box(50))]
    assert ids_over(chained(min_iou=0.999), frames)[-1] == [1]


@pytest.mark.parametrize(('misses', 'last'), [(9, [1]), (10, [2])])
def test_a_track_is_deleted_at_its_tenth_miss(misses, last):
    assert ids_over(chained(), [found(box(0))] + [found()] * misses + [found(box(0))])[-1] == last


def test_the_published_miss_count_is_never_cleared():
    frames = [found(box(0)), found()] * 10 + [found(box(0))]
    assert ids_over(chained(), frames)[-1] == [1]
    assert ids_over(chained(consecutive_misses=False), frames)[-1] == [2]


def test_poor_pairs_cannot_displace_a_good_one():
    # The crossed pairs have IoU 0.45 each, which together beat the 0.6 + 0 of the straight ones.
    frames = [found(box(0), box(25)), found(box(10), box(-15))]
    assert ids_over(chained(), frames)[-1] == [3, 1]


def test_the_appearance_variant_settles_close_calls():
    frames = [found(box(0), box(10), embeddings=looks) for looks in (np.eye(2), np.eye(2)[::-1])]
    assert ids_over(chained(), frames)[-1] == [1, 2]
    assert ids_over(chained(appearance_weight=0.5), frames)[-1] == [2, 1]
