import threading
from functools import partial

import numpy as np
import pytest

from mmlt.core.association import build_associator
from mmlt.core.video import open_source
from mmlt.inference.pipeline import Detector, Stream
from tests.blobs import BlobNetwork, as_lists, picture, walk, walker_box, write_images


def stream_on(network):
    return Stream(network, partial(build_associator, network.settings.association))


def tracks_of(images, fps=30, **settings):
    stream = stream_on(BlobNetwork(**settings))
    stream.start(images[0].shape[1::-1], fps)
    return [tracks for image in images for tracks in stream.push_frame(image)] + stream.flush()


@pytest.mark.parametrize('size', [(160, 96), (96, 160), (641, 321)])
@pytest.mark.parametrize('input_size', [(320, 192), (300, 170), None])
def test_boxes_come_back_in_source_pixels(size, input_size):
    (tracks,) = tracks_of(walk(size, 1), input_size=input_size)
    assert tracks.boxes[0] == pytest.approx(walker_box(0), abs=2.2)


@pytest.mark.parametrize('paired', [False, True])
@pytest.mark.parametrize('batch_size', [1, 2, 5, 16])
def test_batches_and_pairs_give_each_frame_its_own_boxes_and_thumbnail(tmp_path, paired, batch_size):
    source = open_source(write_images(tmp_path / 'walk', walk(frames=11)))
    detector = Detector(BlobNetwork(paired=paired, batch_size=batch_size), source.size, 0.5, thumbnails=True)
    seen = list(detector.over(source))
    assert [tuple(detections.boxes[0]) for detections, _ in seen] == [walker_box(n) for n in range(11)]
    assert [np.flatnonzero(thumbnail[0][50] > 14)[0] for _, thumbnail in seen] == list(range(20, 31))


def test_a_paired_model_lags_one_frame_even_in_a_video_of_one():
    stream = stream_on(BlobNetwork(paired=True))
    stream.start((160, 96), 30)
    assert stream.push_frame(walk()[0]) == []
    assert [tracks.ids.tolist() for tracks in stream.flush()] == [[1]]
    assert stream.flush() == []


def test_a_video_gives_the_same_tracks_after_another():
    stream, runs = stream_on(BlobNetwork(paired=True)), []
    for images in walk(), walk((200, 120), 5)[::-1], walk():
        stream.start(images[0].shape[1::-1], 30)
        runs.append(as_lists(tracks for image in images for tracks in stream.push_frame(image)))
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
    crowd = picture((160, 96), *((0, (x, 10, x + 10, 40)) for x in (10, 40, 70)))
    tracks_of([crowd] * 3, top_k=4)
    assert not caplog.records
    tracks_of([crowd] * 3, top_k=3)
    assert ['filled all 3 boxes' in message for message in caplog.messages] == [True]


def test_a_live_source_is_never_read_ahead(tmp_path):
    source, read = open_source(write_images(tmp_path / 'walk', walk())), []
    paths, source.live = source.frames(), True
    source.frames = lambda: (read.append(path) or path for path in paths)
    assert [len(read) for _ in stream_on(BlobNetwork(batch_size=4)).over(source)] == list(range(1, 13))


def test_stopping_early_ends_the_reading_threads(tmp_path):
    before = set(threading.enumerate())
    tracks = stream_on(BlobNetwork()).over(open_source(write_images(tmp_path / 'walk', walk())))
    next(tracks)
    assert set(threading.enumerate()) > before
    tracks.close()
    assert set(threading.enumerate()) <= before
