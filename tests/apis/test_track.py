import numpy as np
import pytest

from mmlt import MmltError, Tracker, associate
from mmlt.apis import track as track_api
from mmlt.cli import build_parser
from mmlt.core.formats import read_results
from mmlt.core.outputs import record_of
from mmlt.core.video import open_source
from tests.apis.tracking import frames_in, track, video_facts
from tests.blobs import find_blobs, picture, walk, walker_box, write_clip, write_images
from tests.inference.test_foreign import ROWS, ultralytics_result

MODELS = pytest.mark.parametrize('model', ['blobs', 'blobs-paired'])


@MODELS
@pytest.mark.parametrize(('size', 'rotation'), [((640, 320), 0), ((161, 97), 0), ((96, 160), -90)])
def test_results_and_video_are_in_the_sources_terms(tmp_path, size, rotation, model):
    stored = [np.ascontiguousarray(np.rot90(image, -rotation // 90)) for image in walk(size)]
    clip = write_clip(tmp_path / 'clip.mp4', stored, fps=12, rotation=rotation)
    assert track(clip, tmp_path / 'out', '--video', model=model) == 0
    rows = read_results(tmp_path / 'out' / 'clip.txt')
    assert (rows.frames.tolist(), set(rows.ids)) == (list(range(12)), {1})
    assert rows.boxes == pytest.approx(np.array([walker_box(n) for n in range(12)]), abs=2.5)
    assert video_facts(tmp_path / 'out' / 'clip.mp4') == (12, size, 12)


@MODELS
def test_each_frame_is_drawn_with_its_own_tracks(tmp_path, model):
    images = [*walk(frames=4), picture((160, 96)), picture((160, 96))]
    assert track(write_images(tmp_path / 'shots', images), tmp_path / 'out', '--video', model=model) == 0
    drawn = [image[..., 1].max() > 100 for image in open_source(tmp_path / 'out' / 'shots.mp4')]
    assert drawn == [True] * 4 + [False] * 2


@pytest.mark.parametrize(('split', 'frames'), [('second-half', range(6, 12)), ('0.25:0.5', range(3, 6))])
def test_a_bare_video_can_be_split(tmp_path, split, frames):
    assert track(write_clip(tmp_path / 'clip.mp4', walk()), tmp_path / 'out', '--split', split) == 0
    assert frames_in(tmp_path / 'out' / 'clip.txt') == list(frames)


def test_a_truncated_video_is_tracked_as_far_as_it_goes(tmp_path, caplog):
    clip = write_clip(tmp_path / 'clip.mp4', walk(frames=60), movflags='faststart')
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 6 // 10])
    assert track(clip, tmp_path / 'out', '--video') == 0
    assert len(frames_in(tmp_path / 'out' / 'clip.txt')) == video_facts(tmp_path / 'out' / 'clip.mp4')[0] > 25
    assert 'cut short' in caplog.text


def test_half_a_test_set_gets_full_frame_numbers_and_no_submission(tmp_path):
    for name in 'MOT17-01-SDP', 'MOT17-01-DPM', 'MOT17-03-SDP':
        write_images(tmp_path / 'test' / name / 'img1', walk())
    assert track(tmp_path / 'test', tmp_path / 'out', '--split', 'second-half') == 0
    first, second = (tmp_path / 'out' / f'MOT17-0{n}-SDP.txt' for n in (1, 3))
    assert np.loadtxt(first, delimiter=',')[:, 0].tolist() == list(range(7, 13))
    assert first.read_text() == second.read_text()
    assert not (tmp_path / 'out' / 'submission.zip').exists()


@pytest.mark.parametrize('stride', [1, 2])
def test_offline_fills_a_gap_in_the_results_and_the_video(tmp_path, stride):
    images = walk(frames=40)
    images[20:23] = [picture((160, 96))] * 3
    clip = write_clip(tmp_path / 'clip.mp4', images)
    assert track(clip, tmp_path / 'out', '--offline', '--video', '--stride', str(stride)) == 0
    assert frames_in(tmp_path / 'out' / 'clip.txt') == list(range(0, 40, stride))
    assert list(open_source(tmp_path / 'out' / 'clip.mp4'))[22 // stride].max() > 100


def test_settings_reach_the_association_and_no_tracks_come_with_a_cause(tmp_path, capsys):
    folder = write_images(tmp_path / 'shots', walk())
    assert track(folder, tmp_path / 'out', '--association', 'fusion', '--set', 'min_area=2000') == 0
    assert (tmp_path / 'out' / 'shots.txt').read_text() == ''
    assert 'min_area=2000' in capsys.readouterr().err


def test_a_function_writes_files_once_its_classes_are_known(tmp_path):
    shots = write_images(tmp_path / 'shots', [picture((160, 96), (1, (10, 10, 50, 40)))] * 3)
    with pytest.raises(MmltError, match='class_names'):
        track_api.track(find_blobs, shots, tmp_path / 'out')
    (results,) = track_api.track(Tracker(find_blobs, class_names=['person', 'car']), shots, tmp_path / 'out')
    assert read_results(results).labels.tolist() == [1] * 3


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('missing.mp4', [], 'missing.mp4 does not exist'),
        ('empty', [], 'holds no sequence'),
        ('labels', [], 'has no images'),
        ('shots', ['--frames', '5:'], 'holds none of them'),
        ('shots', ['--stride', '0'], 'a stride is 1 or more'),
        ('shots', ['--classes', 'cat'], "no class 'cat'"),
        ('shots', ['--format', 'xlsx'], 'no format named'),
        ('shots', ['--association', 'sort'], 'no association named'),
        ('shots', ['--set', 'colour=1'], "no setting 'colour'"),
        ('shots', ['--set', 'min_area=large'], "must be a number, 0 or more, not 'large'"),
        ('shots', ['--fps', '0'], 'frame rate'),
        ('shots', ['--import', 'nothing'], "No module named 'nothing'"),
        ('0', ['--split', 'first-half'], 'no length to split'),
    ],
)
def test_mistakes_are_explained_before_anything_is_written(
    tmp_path, monkeypatch, capsys, source, options, message
):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / 'shots', walk(frames=1))
    (tmp_path / 'empty').mkdir()
    (tmp_path / 'labels').mkdir()
    (tmp_path / 'labels' / 'gt.txt').write_text('1,1,5,5,10,10,1,1,1\n')
    assert track(source, 'out', *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / 'out').exists()


def test_exports_among_the_videos_do_not_hide_new_ones(tmp_path):
    for name in 'a', 'b':
        write_clip(tmp_path / f'{name}.mp4', walk())
        assert track(tmp_path, tmp_path, '--format', 'cvat') == 0
    assert sorted(path.name for path in tmp_path.glob('*.xml')) == ['a.xml', 'b.xml']


def test_an_ultralytics_model_brings_its_classes_to_the_files(tmp_path):
    class Yolo:
        names = ultralytics_result(ROWS).names

        def __call__(self, frame):
            return [ultralytics_result(ROWS)]

    (results,) = track_api.track(Yolo(), write_images(tmp_path / 'shots', walk()), tmp_path / 'out')
    assert record_of(results).details['classes'] == ['person', 'bicycle', 'car']
    assert 0 in read_results(results).labels
    with pytest.raises(MmltError, match="Did you mean 'person'"):
        Tracker(Yolo(), classes='persn')


def test_arguments_as_python_users_give_them(tmp_path):
    shots, out = write_images(tmp_path / 'shots', walk()), tmp_path / 'out'
    (results,) = track_api.track('blobs', shots, out, association={'score_threshold': np.float32(0.5)})
    assert record_of(results).details['settings']['score_threshold'] == 0.5
    (again,) = associate(shots, results, tmp_path / 'again', association='jde')
    assert record_of(again).details['settings'] == {'type': 'jde'}
    with pytest.raises(MmltError, match='as a range'):
        track_api.track('blobs', shots, out, frames=(1, 5))


def test_tracking_the_training_frames_comes_with_a_warning(trained, scene, tmp_path, caplog):
    track_api.track(trained, scene, tmp_path, frames=range(2))
    assert 'would flatter it' in caplog.text


def test_settings_may_be_any_number_switch_or_text():
    words = '--set', 'a=.5', 'b=3', 'c=True', 'd=None', 'e=Greedy'
    args = build_parser().parse_args(['track', 'blobs', 'clip.mp4', '--out', 'out', *words])
    assert repr(dict(args.set)) == repr({'a': 0.5, 'b': 3, 'c': True, 'd': None, 'e': 'Greedy'})


def test_videos_beside_a_sequence_are_named(tmp_path, capsys):
    write_images(tmp_path / 'data' / 'walk' / 'img1', walk())
    write_clip(tmp_path / 'data' / 'loose.mp4', walk())
    assert track(tmp_path / 'data', tmp_path / 'out') == 0
    assert 'left out, such as' in capsys.readouterr().err
