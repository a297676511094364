"""What `track` records of the files that it writes, and which it may replace."""

import shutil

import pytest

from mmlt import MmltError, associate
from mmlt.apis import track as track_api
from mmlt.core.outputs import record_of
from tests.apis.tracking import frames_in, track, video_facts
from tests.blobs import walk, write_clip, write_images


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


def test_results_that_a_benchmark_has_no_classes_for_are_no_error_but_a_users_zip_is(tmp_path, capsys):
    data, out = write_images(tmp_path / 'MOT17-01-SDP' / 'img1', walk()).parent, tmp_path / 'out'
    assert track(data, out) == 0
    assert '--class-map person=pedestrian' in capsys.readouterr().err
    assert (len(frames_in(out / 'MOT17-01-SDP.txt')), list(out.glob('*.zip'))) == (12, [])
    (out / 'submission.zip').write_text('mine')
    assert track(data, out, '--classes', 'person') == 1
    assert (out / 'submission.zip').read_text() == 'mine'


def test_associate_does_not_replace_the_results_that_it_reads(tmp_path):
    shots = write_images(tmp_path / 'shots', walk())
    (results,) = track_api.track('blobs', shots, tmp_path / 'out')
    with pytest.raises(MmltError, match='would replace the detections'):
        associate(shots, results, results.parent, stride=4)
    assert len(frames_in(results)) == 12
