import numpy as np
import pytest

from mmlt import Tracker
from mmlt.apis import inference
from mmlt.apis.inference import detect_sequence
from mmlt.cli import main
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences, read_results
from tests.blobs import CLASSES, BlobNetwork, as_lists, walk, walker_box, write_images
from tests.conftest import REPO


@pytest.fixture(params=[False, True], ids=['single', 'paired'])
def tracker(monkeypatch, request):
    monkeypatch.setattr(inference, '_load_network', lambda path, device: BlobNetwork(paired=request.param))
    return Tracker('blobs.pth')


def test_frames_one_by_one_give_the_tracks_of_the_whole_source(tracker, tmp_path):
    buffer, results = np.empty_like(walk()[0]), []
    for buffer[:] in walk():  # a capture loop that reuses its array
        results.append(tracker.update(buffer))
    results.append(tracker.flush())
    assert len(results.pop(0 if tracker.lag else -1)) == 0
    assert as_lists(results) == as_lists(tracker.track(write_images(tmp_path / 'walk', walk())))
    assert (tracker.classes, results[-1].ids.tolist()) == (CLASSES, [1])


def test_a_video_is_the_same_alone_after_another_and_interleaved(tracker, tmp_path):
    first, second = write_images(tmp_path / 'a', walk((200, 120))[::-1]), write_images(tmp_path / 'b', walk())
    alone = as_lists(tracker.track(second))
    assert as_lists(tracker.track(first)) != alone
    assert as_lists(tracker.track(second)) == alone
    for other in tracker, Tracker('blobs.pth'):
        assert as_lists(b for _, b in zip(other.track(first), tracker.track(second), strict=True)) == alone


def test_another_size_needs_a_reset(tracker):
    tracker.update(walk()[0])
    with pytest.raises(MmltError, match='began at 160x96'):
        tracker.update(walk((200, 120))[0])
    tracker.reset(fps=10)
    assert len(tracker.update(walk((200, 120))[0])) + len(tracker.flush()) == 1


@pytest.mark.parametrize('frame', [None, np.zeros((8, 8), np.uint8), np.zeros((8, 8, 3)), walk()[0][:0]])
def test_what_is_not_a_frame_is_refused(tracker, frame):
    with pytest.raises(MmltError, match='A frame is a uint8 array'):
        tracker.update(frame)


def test_detections_are_in_source_pixels_for_the_frames_in_use(tracker, tmp_path):
    write_images(tmp_path / 'walk' / 'img1', walk())
    (sequence,) = find_sequences(tmp_path, 'second-half')
    found = [tuple(detections.boxes[0]) for detections in detect_sequence(tracker, sequence, 0.5)]
    assert found == [walker_box(frame) for frame in range(6, 12)]
    assert not any(map(len, detect_sequence(tracker, sequence, 0.95)))


def test_track_and_test_give_the_same_results(trained, scene, tmp_path):
    options = ['--data-root', str(scene), '--work-dir', str(tmp_path / 'test')]
    assert main(['test', str(REPO / 'tests' / 'tiny.py'), str(trained), *options]) == 0
    (tested,) = map(read_results, (tmp_path / 'test').rglob('plaza.txt'))
    assert main(['track', str(trained), str(scene), '--out', str(tmp_path)]) == 0
    tracked = read_results(tmp_path / 'plaza.txt')
    assert len(tracked) > 24
    assert np.array_equal(tracked.ids, tested.ids)
    np.testing.assert_allclose(tracked.boxes, tested.boxes, atol=0.01)


def test_mmdets_trackers_can_be_chosen(trained, scene):
    tracks = list(Tracker(trained, 'mmdet.ByteTracker').track(scene / 'plaza' / 'img1'))
    assert len(tracks) == 48
    assert sum(map(len, tracks)) > 0
