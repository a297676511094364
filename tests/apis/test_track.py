import shutil
import signal
import subprocess
import sys
import time
import zipfile

import cv2
import numpy as np
import pytest

from mmlt import MmltError, Tracker, associate
from mmlt.apis import track as track_api
from mmlt.apis.clips import Clip
from mmlt.cli import build_parser, main
from mmlt.core.formats import ResultFiles, read_results
from mmlt.core.outputs import record_of
from mmlt.core.video import open_source
from tests.blobs import find_blobs, picture, walk, walker_box, write_clip, write_images
from tests.conftest import REPO
from tests.inference.test_foreign import ROWS, ultralytics_result

MODELS = pytest.mark.parametrize('model', ['blobs', 'blobs-paired'])


def track(source, out, *options, model='blobs'):
    sources = source if isinstance(source, list) else [source]
    return main(['track', model, *map(str, sources), '--out', str(out), *options])


def video_facts(path):
    capture = cv2.VideoCapture(str(path))
    images = list(iter(lambda: capture.retrieve()[1].shape[1::-1] if capture.grab() else None, None))
    return len(images), images[0], capture.get(cv2.CAP_PROP_FPS)


def frames_in(path):
    return read_results(path).frames.tolist()


def stop_at(monkeypatch, last_frame, error):
    write = ResultFiles.write

    def write_and_stop(self, frame, time, tracks):
        if frame > last_frame:
            raise error
        write(self, frame, time, tracks)

    monkeypatch.setattr(ResultFiles, 'write', write_and_stop)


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


def test_the_folder_records_what_made_each_file(tmp_path, capsys):
    clip = write_clip(tmp_path / 'clip.mp4', walk(), fps=10)
    options = '--frames', '3:10', '--stride', '3', '--classes', 'bus,person', '--set', 'min_area=5'
    assert (
        track(clip, tmp_path / 'out', *options, '--format', 'csv', '--video', '--input-size', '160x96') == 0
    )
    assert 'blobs runs on the CPU' in capsys.readouterr().err
    assert frames_in(tmp_path / 'out' / 'clip.txt') == [2, 5, 8]
    assert video_facts(tmp_path / 'out' / 'clip.mp4')[::2] == pytest.approx((3, 10 / 3), abs=0.01)
    for suffix in 'txt', 'csv', 'mp4':
        record = record_of(tmp_path / 'out' / f'clip.{suffix}')
        assert str(clip) in record.source
        assert record.details == {
            'frames': {'first': 3, 'last': 10, 'stride': 3},
            'classes': ['bus', 'person'],
            'model': 'blobs',
            'input_size': [160, 96],
            'appearance': 'auto',
            'settings': {'type': 'jde', 'min_area': 5},
            'offline': False,
        }


@pytest.mark.parametrize(('split', 'frames'), [('second-half', range(6, 12)), ('0.25:0.5', range(3, 6))])
def test_a_bare_video_can_be_split(tmp_path, split, frames):
    assert track(write_clip(tmp_path / 'clip.mp4', walk()), tmp_path / 'out', '--split', split) == 0
    assert frames_in(tmp_path / 'out' / 'clip.txt') == list(frames)


def test_a_users_own_labels_are_never_replaced(tmp_path, capsys):
    labels = tmp_path / 'clip.txt'
    labels.write_text(mine := '1,1,10.000,10.000,5.000,5.000,1.0000,-1,-1,-1\n')
    assert track(write_clip(tmp_path / 'clip.mp4', walk()), tmp_path) == 1
    assert 'no record of writing it' in capsys.readouterr().err
    assert (labels.read_text(), len(list(tmp_path.iterdir()))) == (mine, 2)


def test_only_videos_that_it_drew_are_replaced_and_never_the_source(tmp_path):
    clip = write_clip(tmp_path / 'clip.mp4', walk())
    original = clip.read_bytes()
    assert track(clip, tmp_path, '--video') == track(tmp_path, tmp_path, '--video') == 0
    assert clip.read_bytes() == original
    assert sorted(path.name for path in tmp_path.glob('*.mp4')) == ['clip.mp4', 'clip.tracked.mp4']

    drawn = (tmp_path / 'clip.tracked.mp4').read_bytes()
    assert track(tmp_path / 'clip.tracked.mp4', tmp_path, '--video') == 0
    assert (tmp_path / 'clip.tracked.mp4').read_bytes() == drawn

    shutil.copy(clip, tmp_path / 'clip.tracked.mp4')
    assert track(clip, tmp_path, '--video') == 1
    assert (tmp_path / 'clip.tracked.mp4').read_bytes() == original


def test_videos_of_one_name_each_keep_their_own_files(tmp_path):
    for day in 1, 2:
        (tmp_path / 'days' / f'day{day}').mkdir(parents=True)
        write_clip(tmp_path / 'days' / f'day{day}' / 'cam.mp4', walk(frames=day))
    for day in 1, 2, 2, 1:
        assert track(tmp_path / 'days' / f'day{day}' / 'cam.mp4', tmp_path / 'apart') == 0
    assert track(tmp_path / 'days', tmp_path / 'together') == 0
    lengths = {path.stem: len(frames_in(path)) for path in tmp_path.glob('*/*.txt')}
    assert lengths == {'cam': 1, 'cam-2': 2, 'day1-cam': 1, 'day2-cam': 2}


def test_a_damaged_video_among_several_stops_only_itself(tmp_path, capsys):
    (tmp_path / 'a.mp4').write_text('not a video')
    assert track([tmp_path / 'a.mp4', write_clip(tmp_path / 'b.mp4', walk())], tmp_path / 'out') == 1
    assert '1 of 2 videos were not tracked' in capsys.readouterr().err
    assert len(frames_in(tmp_path / 'out' / 'b.txt')) == 12


def open_live(clip):
    source = open_source(clip.location)
    source.live = True
    return source


def test_a_lost_live_source_is_revised_and_those_behind_it_are_said_to_wait(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Clip, 'open', open_live)
    images = walk(frames=40)
    images[20:23] = [picture((160, 96))] * 3
    lost, other = write_images(tmp_path / 'lost', images), write_images(tmp_path / 'other', walk())
    (lost / '000040.png').write_text('no picture')
    assert track([lost, other], tmp_path / 'out', '--offline') == 1
    assert frames_in(tmp_path / 'out' / 'lost.txt') == list(range(39))
    assert capsys.readouterr().err.count('wait until it ends') == 1


def test_an_interrupt_that_ends_a_live_source_does_not_start_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(Clip, 'open', open_live)
    cameras = [write_images(tmp_path / name, walk()) for name in 'ab']
    stop_at(monkeypatch, 4, KeyboardInterrupt)
    assert track(cameras, tmp_path / 'out', '--offline') == 130
    assert {path.stem: len(frames_in(path)) for path in tmp_path.glob('out/*.txt')} == {'a': 5}


@pytest.mark.parametrize('options', [[], ['--offline']])
def test_a_restarted_live_source_keeps_its_earlier_tracks(tmp_path, monkeypatch, options):
    monkeypatch.setattr(Clip, 'open', open_live)
    shots = write_images(tmp_path / 'camera', walk())
    assert track(shots, tmp_path / 'out', *options) == 0
    stop_at(monkeypatch, 4, KeyboardInterrupt)
    assert track(shots, tmp_path / 'out', *options) == (0 if options else 130)
    assert {path.stem: len(frames_in(path)) for path in tmp_path.glob('out/*.txt')} == {
        'camera': 12,
        'camera-2': 5,
    }
    assert track(shots, tmp_path / 'out', '--offline', '--video') == 1


@pytest.mark.parametrize(('error', 'status'), [(KeyboardInterrupt, 130), (OSError('The disk is full'), 1)])
def test_a_rerun_that_stops_leaves_the_old_results_and_keeps_its_own_apart(
    tmp_path, monkeypatch, capsys, error, status
):
    clip, out = write_clip(tmp_path / 'clip.mp4', walk(frames=80)), tmp_path / 'out'
    assert track(clip, out, '--video') == 0
    with monkeypatch.context() as patches:
        stop_at(patches, 49, error)
        assert track(clip, out, '--video') == status
    assert 'clip.partial.txt' in capsys.readouterr().err
    assert len(frames_in(out / 'clip.txt')) == video_facts(out / 'clip.mp4')[0] == 80
    assert (
        len(np.loadtxt(out / 'clip.partial.txt', delimiter=','))
        == video_facts(out / 'clip.partial.mp4')[0]
        == 50
    )
    assert not record_of(out / 'clip.partial.txt').whole
    assert track(clip, out, '--video') == 0
    assert not list(out.glob('*partial*'))


SLOW_DETECTOR = """
import time
from mmlt import Detector, register_detector

@register_detector('slow')
class Slow(Detector):
    @classmethod
    def matches(cls, name):
        return name == 'slow'

    def detect(self, images, min_score):
        time.sleep(0.02)
        return [[[20, 30, 50, 80, 0.9, 0]] for _ in images]
"""


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_as_ctrl_c_does(tmp_path, number):
    (tmp_path / 'mine.py').write_text(SLOW_DETECTOR)
    write_clip(tmp_path / 'clip.mp4', walk(frames=1) * 2000)
    words = 'track', 'slow', 'clip.mp4', '--out', 'out', '--video', '--import', 'mine'
    process = subprocess.Popen([sys.executable, '-m', 'mmlt', *words], cwd=tmp_path)
    partial = tmp_path / 'out' / 'clip.partial.txt'
    while process.poll() is None and not (partial.exists() and partial.read_text().count('\n') > 10):
        time.sleep(0.05)
    process.send_signal(number)
    assert process.wait() == 128 + number
    rows = partial.read_text().count('\n')
    assert rows - 1 <= video_facts(partial.with_suffix('.mp4'))[0] <= rows


def torchrun(processes, *words, cwd=REPO):
    launcher = sys.executable, '-m', 'torch.distributed.run', '--standalone', f'--nproc-per-node={processes}'
    return subprocess.run([*launcher, '-m', 'mmlt', *words], cwd=cwd, capture_output=True, text=True)


def test_a_rank_that_fails_or_has_no_video_does_not_stop_the_others(tmp_path):
    (tmp_path / 'mine.py').write_text(SLOW_DETECTOR)
    (tmp_path / 'a.mp4').write_text('not a video')
    write_clip(tmp_path / 'b.mp4', walk(frames=1) * 200)
    done = torchrun(3, 'track', 'slow', 'a.mp4', 'b.mp4', '--out', 'out', '--import', 'mine', cwd=tmp_path)
    assert done.returncode == 1
    assert len(frames_in(tmp_path / 'out' / 'b.txt')) == 200


def test_ranks_share_the_videos_and_pack_one_submission(tmp_path):
    for number in 1, 3, 6:
        write_images(tmp_path / 'test' / f'MOT17-0{number}-SDP' / 'img1', walk(frames=number))
    words = 'track', 'blobs', tmp_path / 'test', '--out', tmp_path / 'out', '--import', 'tests.blobs'
    done = torchrun(2, *words, '--classes', 'person')
    assert done.returncode == 0, done.stderr
    assert [done.stderr.count(f'MOT17-0{number}-SDP: {number} frames') for number in (1, 3, 6)] == [1, 1, 1]
    assert len(zipfile.ZipFile(tmp_path / 'out' / 'submission.zip').namelist()) == 9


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


def test_results_that_a_benchmark_has_no_classes_for_are_no_error_but_a_users_zip_is(tmp_path, capsys):
    data, out = write_images(tmp_path / 'MOT17-01-SDP' / 'img1', walk()).parent, tmp_path / 'out'
    assert track(data, out) == 0
    assert '--class-map person=pedestrian' in capsys.readouterr().err
    assert (len(frames_in(out / 'MOT17-01-SDP.txt')), list(out.glob('*.zip'))) == (12, [])
    (out / 'submission.zip').write_text('mine')
    assert track(data, out, '--classes', 'person') == 1
    assert (out / 'submission.zip').read_text() == 'mine'


def test_tracking_the_training_frames_comes_with_a_warning(trained, scene, tmp_path, caplog):
    track_api.track(trained, scene, tmp_path, frames=range(2))
    assert 'would flatter it' in caplog.text


def test_associate_does_not_replace_the_results_that_it_reads(tmp_path):
    shots = write_images(tmp_path / 'shots', walk())
    (results,) = track_api.track('blobs', shots, tmp_path / 'out')
    with pytest.raises(MmltError, match='would replace the detections'):
        associate(shots, results, results.parent, stride=4)
    assert len(frames_in(results)) == 12


def test_settings_may_be_any_number_switch_or_text():
    words = '--set', 'a=.5', 'b=3', 'c=True', 'd=None', 'e=Greedy'
    args = build_parser().parse_args(['track', 'blobs', 'clip.mp4', '--out', 'out', *words])
    assert repr(dict(args.set)) == repr({'a': 0.5, 'b': 3, 'c': True, 'd': None, 'e': 'Greedy'})


def test_videos_beside_a_sequence_are_named(tmp_path, capsys):
    write_images(tmp_path / 'data' / 'walk' / 'img1', walk())
    write_clip(tmp_path / 'data' / 'loose.mp4', walk())
    assert track(tmp_path / 'data', tmp_path / 'out') == 0
    assert 'left out, such as' in capsys.readouterr().err


def test_the_online_tracks_stay_until_the_offline_ones_are_whole(tmp_path, monkeypatch):
    def interrupted(self, table, timeline):
        raise KeyboardInterrupt

    monkeypatch.setattr(ResultFiles, 'write_table', interrupted)
    assert track(write_clip(tmp_path / 'clip.mp4', walk()), tmp_path / 'out', '--offline') == 130
    assert (tmp_path / 'out' / 'clip.partial.txt').read_text().count('\n') == 12
