import numpy as np
import pytest

from mmlt.core.association import build_associator
from tests.walkers import box, found, ids_over


def jde(fps=30, **settings):
    return build_associator({'type': 'jde', **settings}, fps)


def test_only_the_first_frame_confirms_at_once():
    frames = [found(box(0))] + [found(box(0), box(200))] * 2
    assert ids_over(jde(), frames) == [[1], [1], [1, 2]]
    assert ids_over(jde(confirm_first_frame=False), frames) == [[], [1], [1, 2]]


def test_a_tentative_track_dies_at_its_first_miss():
    assert ids_over(jde(), [found(), found(box(0)), found(), found(box(0))]) == [[]] * 4


def test_appearance_outranks_overlap():
    associator, looks = jde(), np.eye(2)
    associator.update(found(box(0), box(8), embeddings=looks))
    tracks = associator.update(found(box(0), box(8), scores=[0.6, 0.7], embeddings=looks[::-1]))
    assert dict(zip(tracks.ids, tracks.scores, strict=True)) == {1: 0.7, 2: 0.6}


@pytest.mark.parametrize(('x', 'look', 'ids'), [(10, [1, 0], [1]), (10, [0, 1], []), (300, [1, 0], [])])
def test_a_lost_track_needs_its_appearance_inside_the_gate(x, look, ids):
    frames = [found(box(0), embeddings=[[1, 0]])] * 5 + [found(), found(box(x), embeddings=[look])]
    assert ids_over(jde(), frames)[-1] == ids


@pytest.mark.parametrize(('fps', 'longest'), [(30, 30), (14, 14), (5, 8)])
def test_the_default_memory_is_a_second_and_at_least_eight_frames(fps, longest):
    for gap, last in (longest, [1]), (longest + 1, []):
        assert ids_over(jde(fps), [found(box(0))] + [found()] * gap + [found(box(0))])[-1] == last


def test_a_newcomer_on_top_of_a_lost_track_is_dropped():
    old, new = found(box(0), embeddings=[[1, 0]]), found(box(0), embeddings=[[0, 1]])
    assert ids_over(jde(), [old] * 5 + [found(), new, new, old])[-3:] == [[], [], [1]]
