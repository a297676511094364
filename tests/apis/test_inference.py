import cv2
import numpy as np
import pytest

from mmlt import MmltError, Tracker
from mmlt.apis.demo.scene import write_scene
from mmlt.cli import main
from mmlt.core.formats import read_results
from tests.blobs import CLASSES, as_lists, find_blobs, picture, walk, walker_box, write_clip, write_images
from tests.conftest import REPO
from tests.inference.test_foreign import ROWS, supervision_detections, ultralytics_result

CAR_AND_BUS = picture((160, 96), (1, (10, 10, 50, 40)), (2, (80, 40, 150, 90)))


@pytest.fixture(params=['blobs', 'blobs-paired', find_blobs])
def tracker(request):
    return Tracker(request.param, class_names=CLASSES)


def test_frames_one_by_one_give_the_tracks_of_the_whole_source(tracker, tmp_path):
    buffer, results = np.empty_like(walk()[0]), []
    for buffer[:] in walk():  # a capture loop that reuses its array
        results.append(tracker.update(buffer))
    results.append(tracker.flush())
    assert len(results.pop(0 if tracker.lag else -1)) == 0
    assert as_lists(results) == as_lists(tracker.track(write_images(tmp_path / 'walk', walk())))
    assert [tracks.frame for tracks in results] == list(range(12))
    assert (tracker.classes, results[-1].ids.tolist(), results[-1].names) == (CLASSES, [1], ['person'])


def test_a_video_is_the_same_alone_after_another_and_interleaved(tracker, tmp_path):
    first, second = write_images(tmp_path / 'a', walk((200, 120))[::-1]), write_images(tmp_path / 'b', walk())
    alone = as_lists(tracker.track(second))
    assert as_lists(tracker.track(first)) != alone
    assert as_lists(tracker.track(second)) == alone
    for other in tracker, Tracker('blobs'):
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


def test_chosen_frames_keep_their_numbers_times_and_pictures(tracker, tmp_path):
    clip = write_clip(tmp_path / 'clip.mp4', walk(frames=20), fps=10)
    results = list(tracker.track(clip, frames=range(5, 12), stride=3, images=True))
    assert [(tracks.frame, round(tracks.time, 3)) for tracks in results] == [(5, 0.5), (8, 0.8), (11, 1.1)]
    assert [np.flatnonzero(tracks.image[50, :, 0] > 128)[0] for tracks in results] == [25, 28, 31]
    assert results[-1].boxes[0] == pytest.approx(walker_box(11), abs=2.5)
    assert next(tracker.track(clip)).image is None


def test_passing_detections_is_the_same_as_a_function():
    by_hand, by_function = Tracker(), Tracker(find_blobs)
    assert as_lists(by_hand.update(image, find_blobs(image)) for image in walk()) == as_lists(
        map(by_function.update, walk())
    )


def test_detections_need_no_frame_and_keep_their_time():
    tracker = Tracker(fps=10)
    results = [
        tracker.update(ROWS[:1]),
        tracker.update(detections=[]),
        tracker.update(None, ROWS[:1], time=0.35),
    ]
    assert [(tracks.frame, tracks.time) for tracks in results] == [(0, 0), (1, 0.1), (2, 0.35)]
    assert results[0].ids.tolist() == results[2].ids.tolist() == [1]


@pytest.mark.parametrize('form', [supervision_detections, ultralytics_result])
def test_names_are_learnt_from_the_detections_and_choose_classes(form):
    rows = ROWS * [1, 1, 1, 1, 0, 1] + [0, 0, 0, 0, 0.9, 0]
    assert Tracker().update(form(rows)).names == ['person', 'car']
    cars = Tracker(classes=['car']).update(form(rows))
    assert (cars.names, cars.labels.tolist()) == (['car'], [2])
    assert Tracker(classes=[2]).update(rows).names == ['2']


@pytest.mark.parametrize('classes', [['bus'], 'BUS', [2]])
def test_a_models_classes_are_chosen_by_name_or_number(classes):
    tracker = Tracker('blobs', classes=classes)
    tracks = tracker.update(CAR_AND_BUS)
    assert (tracker.classes, tracks.labels.tolist(), tracks.boxes.tolist()) == (
        ('bus',),
        [0],
        [[80, 40, 150, 90]],
    )


def test_appearance_is_colour_by_default_and_can_be_any_function():
    def embeddings(detector, **options):
        return Tracker(detector, 'fusion', **options).update(CAR_AND_BUS).embeddings

    car, bus = embeddings(find_blobs)
    assert car @ car == pytest.approx(1, abs=1e-5)
    assert car @ bus < 0.5
    assert embeddings('blobs', appearance=None).tolist() == [[0, 1, 0], [0, 0, 1]]
    joined = embeddings('blobs')
    assert joined.shape == (2, 3 + len(car))
    assert joined[0, :3] == pytest.approx([0, 0.5**0.5, 0])
    assert embeddings('blobs', appearance='colour').shape == (2, len(car))
    assert embeddings(find_blobs, appearance=None) is None

    def centre_pixel(image, boxes):
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T
        return image[y, x][:, ::-1]

    for detector in 'blobs', find_blobs:
        assert embeddings(detector, appearance=centre_pixel).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_a_timm_model_describes_boxes_even_outside_the_frame(hub_model):
    rows = np.array([[10, 10, 50, 40, 0.9, 0], [80, 40, 150, 90, 0.9, 0], [-90, 200, -40, 300, 0.9, 0]])
    tracker = Tracker(appearance=hub_model('timm/resnet18.a1_in1k'), device='cpu')
    first = tracker.update(CAR_AND_BUS, rows).embeddings
    tracker.reset()
    moved = tracker.update(np.roll(CAR_AND_BUS, 5, axis=1), rows + np.array([5, 0, 5, 0, 0, 0])).embeddings
    assert first.shape == (3, 512)
    assert (first @ moved.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_tracks_convert_select_and_draw():
    tracks = Tracker('blobs').update(CAR_AND_BUS, time=1.5)
    bus = tracks[tracks.labels == 2]
    assert (bus.names, bus.time, tracks[0].names) == (['bus'], 1.5, ['car'])
    row = {'frame': 0, 'time': 1.5, 'id': 2, 'class': 'bus', 'x1': 80, 'y1': 40, 'x2': 150, 'y2': 90}
    assert bus.to_pandas().drop(columns='score').to_dict('records') == [row]
    converted = tracks.to_supervision()
    assert (converted.tracker_id.tolist(), converted['class_name'].tolist()) == ([1, 2], ['car', 'bus'])
    assert len(tracks[:0].to_supervision()) == len(tracks[:0].to_pandas()) == 0
    blank = np.zeros_like(CAR_AND_BUS)
    assert bus.draw(blank)[65, 80].any()
    assert not blank.any()


def vary_embeddings():
    tracker = Tracker()
    tracker.update(ROWS, embeddings=np.ones((2, 8)))
    tracker.update(ROWS, embeddings=np.ones((2, 4)))


@pytest.mark.parametrize(
    ('mistake', 'message'),
    [
        (lambda: Tracker('runs/best.pt'), 'runs/best.pt does not exist'),
        (lambda: Tracker(3), 'not a int'),
        (lambda: Tracker('blobs', classes=['cars']), "Did you mean 'car'"),
        (lambda: Tracker('blobs', input_size=640), 'a width and a height'),
        (lambda: Tracker('blobs', appearance='osnet'), "no appearance 'osnet'"),
        (lambda: Tracker(find_blobs, input_size=(64, 64)), 'models that mmlt loads'),
        (lambda: Tracker('blobs').update(CAR_AND_BUS, ROWS), 'has a detector'),
        (lambda: Tracker().update(CAR_AND_BUS), 'has no detector'),
        (lambda: next(Tracker().track('street.mp4')), 'has no detector'),
        (lambda: Tracker(classes=['car']).update(ROWS), 'do not name their classes'),
        (lambda: Tracker(appearance='colour').update(ROWS), 'needs the frames'),
        (lambda: Tracker().update(ROWS).draw(), 'no frame to draw on'),
        (vary_embeddings, 'of length 4, and earlier frames of length 8'),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(MmltError, match=message):
        mistake()


def test_track_and_test_give_the_same_results(trained, scene, tmp_path):
    options = ['--data-root', str(scene), '--work-dir', str(tmp_path / 'test'), '--include-seen']
    assert main(['test', str(REPO / 'tests' / 'tiny.py'), str(trained), *options]) == 0
    (tested,) = map(read_results, (tmp_path / 'test').rglob('plaza.txt'))
    assert main(['track', str(trained), str(scene), '--out', str(tmp_path)]) == 0
    tracked = read_results(tmp_path / 'plaza.txt')
    assert len(tracked) > 24
    assert np.array_equal(tracked.ids, tested.ids)
    np.testing.assert_allclose(tracked.boxes, tested.boxes, atol=0.01)


def test_an_input_size_lets_a_model_see_objects_at_the_size_it_knows(trained, tmp_path):
    image = cv2.imread(str(write_scene(tmp_path / 'plaza', 1, (160, 96)) / 'img1' / '000001.jpg'))
    tiled = np.tile(image, (4, 4, 1))
    found = [
        len(Tracker(trained.parent, 'jde', input_size=size).update(tiled)) for size in (None, (640, 384))
    ]
    assert found[1] >= 16 > found[0]


def test_mmdets_trackers_can_be_chosen(trained, scene):
    tracks = list(Tracker(trained, 'mmdet.ByteTracker').track(scene / 'plaza' / 'img1'))
    assert len(tracks) == 48
    assert sum(map(len, tracks)) > 0


@pytest.mark.parametrize(
    ('classes', 'expected'), [(0, ('person',)), (2, ('bus',)), (np.array([2, 0]), ('bus', 'person'))]
)
def test_classes_may_be_one_number_or_an_array(classes, expected):
    assert Tracker('blobs', classes=classes).classes == expected
