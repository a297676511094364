import cv2
import numpy as np
import pytest

from mmlt.core.association import build_associator
from mmlt.core.camera import thumbnail
from tests.walkers import box, found, ids_over


def fusion(**settings):
    return build_associator(settings, 30)


def test_weak_detections_continue_tracks_but_start_none():
    frames = [found(box(0))] * 3 + [found(box(0), box(200), scores=0.25)] * 5
    assert ids_over(fusion(), frames) == [[1]] * 8
    assert ids_over(fusion(low_score=0.3), frames)[-1] == []


def test_a_strong_detection_goes_before_a_closer_weak_one():
    associator = fusion()
    associator.update(found(box(0)))
    assert associator.update(found(box(0), box(15), scores=[0.4, 0.9])).scores.tolist() == [0.9]


def test_a_sure_newcomer_is_reported_at_once_and_a_doubtful_one_a_frame_later():
    frames = [found(box(0))] + [found(box(0), box(200), box(400), scores=[0.9, 0.9, 0.57])] * 2
    assert ids_over(fusion(), frames) == [[1], [1, 2], [1, 2, 3]]


def test_a_duplicate_detection_starts_no_track():
    assert ids_over(fusion(), [found(box(0))] + [found(box(0), box(4))] * 3) == [[1]] * 4


@pytest.mark.parametrize('shared', [0, 1.5], ids=['distinct embeddings', 'close embeddings'])
def test_appearance_follows_two_who_swap_places(shared):
    looks = np.eye(2) + shared
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    for weight, left in (2, 2), (0, 1):
        frames = [found(box(0), box(12), embeddings=e) for e in [looks] * 5 + [looks[::-1]] * 5]
        assert ids_over(fusion(appearance_weight=weight), frames)[-1][0] == left


def test_useless_embeddings_do_no_harm():
    looks = np.random.default_rng(0).normal(size=(60, 3, 128))
    looks /= np.linalg.norm(looks, axis=2, keepdims=True)
    frames = [found(*(box(t + 30 * k) for k in range(3)), embeddings=e) for t, e in enumerate(looks)]
    assert ids_over(fusion(), frames) == [[1, 2, 3]] * 60


def test_a_track_is_reported_for_a_while_behind_another():
    wall = box(30, 50, 200, 200)
    frames = [found(box(2 * t), wall) for t in range(20)] + [found(wall)] * 20
    associator = fusion(max_hidden=0.2)
    results = [associator.update(frame) for frame in frames]
    assert [len(tracks) for tracks in results[20:]] == [2] * 6 + [1] * 14
    assert results[25].scores.tolist() == [0, 0.9]
    np.testing.assert_allclose(results[25].boxes[0], box(50), atol=2)
    assert ids_over(fusion(max_hidden=0), frames)[20] == [2]


@pytest.mark.parametrize(('camera', 'kept'), [(True, True), (False, False)])
def test_frames_make_up_for_a_jolt(camera, kept):
    ground = cv2.resize(np.random.default_rng(0).integers(0, 256, (18, 40), np.uint8), (800, 360))
    associator = fusion(camera=camera)
    for pan in 0, 0, 0, 24:
        view = thumbnail(ground[:, pan : pan + 640], (640, 360))
        tracks = associator.update(found(box(300 - pan, width=12, height=30)), view)
    assert (tracks.ids.tolist() == [1]) == kept


@pytest.mark.parametrize(('camera', 'kept'), [(True, True), (False, False)])
def test_without_frames_the_other_boxes_make_up_for_it(camera, kept):
    frames = [
        found(box(pan, width=8), *(box(200 * k + pan, width=80) for k in range(1, 8)))
        for pan in (0, 0, 0, 20)
    ]
    assert (ids_over(fusion(camera=camera), frames)[-1][0] == 1) == kept


def test_reach_catches_a_leap():
    frames = [found(box(0))] * 3 + [found(box(36))]
    assert ids_over(fusion(), frames)[-1] == [1]
    assert ids_over(fusion(reach=0), frames)[-1] == [2]


def test_a_track_that_lives_on_weak_detections_alone_fades_from_the_results():
    frames = [found(box(0), box(200), scores=[0.9, 0.9 if t < 10 or t > 150 else 0.2]) for t in range(160)]
    ids = ids_over(fusion(score_threshold=0.55), frames)
    assert (ids[15], ids[150], ids[-1]) == ([1, 2], [1], [1, 2])
