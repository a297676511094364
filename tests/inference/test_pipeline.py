import threading

import numpy as np
import pytest

from mmlt import Tracker
from mmlt.core.video import open_source
from mmlt.inference.pipeline import observe
from tests.blobs import BlobDetector, as_lists, picture, walk, walker_box, write_images


def tracks_of(images, **settings):
    tracker = Tracker(BlobDetector(**settings))
    return [tracks for tracks in [*map(tracker.update, images), tracker.flush()] if tracks.frame >= 0]


@pytest.mark.parametrize('size', [(160, 96), (96, 160), (641, 321)])
@pytest.mark.parametrize('input_size', [(320, 192), (300, 170), None])
def test_boxes_come_back_in_source_pixels(size, input_size):
    (tracks,) = tracks_of(walk(size, 1), input_size=input_size)
    assert tracks.boxes[0] == pytest.approx(walker_box(0), abs=2.2)


@pytest.mark.parametrize('paired', [False, True])
@pytest.mark.parametrize('batch_size', [1, 2, 5, 16])
def test_batches_and_pairs_give_each_frame_its_own_boxes_and_image(tmp_path, paired, batch_size):
    source = open_source(write_images(tmp_path / 'walk', walk(frames=11)))
    detector = BlobDetector(paired=paired, batch_size=batch_size).start(source.size, 0.5, wants_images=True)
    frames, seen = zip(*observe(detector, source), strict=True)
    assert [frame.number for frame in frames] == list(range(11))
    assert [tuple(detections.boxes[0]) for detections, _ in seen] == [walker_box(n) for n in range(11)]
    assert [np.flatnonzero(image[100, :, 0])[0] // 2 for _, image in seen] == list(range(20, 31))


def test_a_paired_model_lags_one_frame_even_in_a_video_of_one():
    tracker = Tracker('blobs-paired')
    assert len(tracker.update(walk()[0])) == 0
    last = tracker.flush()
    assert (last.frame, last.ids.tolist()) == (0, [1])
    assert len(tracker.flush()) == 0


def test_a_video_gives_the_same_tracks_after_another():
    tracker, runs = Tracker('blobs-paired'), []
    for images in walk(), walk((200, 120), 5)[::-1], walk():
        tracker.reset()
        runs.append(as_lists(map(tracker.update, images)))
    assert runs[0] == runs[2]


@pytest.mark.parametrize('kind', ['jde', 'fusion'])
def test_overlapping_classes_wide_and_tiny_objects_all_keep_their_tracks(kind):
    objects = [(0, (100, 40, 130, 100)), (1, (20, 40, 220, 100)), (0, (280, 150, 288, 158))]
    tracks = tracks_of([picture((320, 192), *objects)] * 10, type=kind)
    assert {(tuple(t.ids), tuple(t.labels)) for t in tracks} == {((1, 2, 3), (0, 0, 1))}


@pytest.mark.parametrize(('gap', 'ids'), [(30, [1]), (31, [2])])
def test_empty_frames_age_tracks(gap, ids):
    there, gone = walk(frames=1), [picture((160, 96))]
    assert tracks_of(there * 3 + gone * gap + there * 2)[-1].ids.tolist() == ids


def test_filling_the_top_k_warns_once(caplog):
    caplog.set_level('WARNING', 'mmlt')
    crowd = picture((160, 96), *((0, (x, 10, x + 10, 40)) for x in (10, 40, 70)))
    tracks_of([crowd] * 3, top_k=4)
    assert not caplog.records
    tracks_of([crowd] * 3, top_k=3)
    assert ['filled all 3 boxes' in message for message in caplog.messages] == [True]


def test_a_live_source_is_never_read_ahead(tmp_path):
    source, read = open_source(write_images(tmp_path / 'walk', walk())), []
    frames, source.live = source.frames(), True
    source.frames = lambda: (read.append(frame) or frame for frame in frames)
    assert [len(read) for _ in Tracker('blobs').track(source)] == list(range(1, 13))


def test_stopping_early_ends_the_reading_threads(tmp_path):
    before = set(threading.enumerate())
    tracks = Tracker('blobs').track(write_images(tmp_path / 'walk', walk()))
    next(tracks)
    assert set(threading.enumerate()) > before
    tracks.close()
    assert set(threading.enumerate()) <= before
