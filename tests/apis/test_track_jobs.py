"""Long runs of `track`: live sources, interruptions, failures and several ranks."""

import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest

from mmlt.apis.clips import Clip
from mmlt.core.formats import ResultFiles
from mmlt.core.outputs import record_of
from mmlt.core.video import open_source
from tests.apis.tracking import frames_in, track, video_facts
from tests.blobs import picture, walk, write_clip, write_images
from tests.forked import launch


def stop_at(monkeypatch, last_frame, error):
    write = ResultFiles.write

    def write_and_stop(self, frame, time, tracks):
        if frame > last_frame:
            raise error
        write(self, frame, time, tracks)

    monkeypatch.setattr(ResultFiles, 'write', write_and_stop)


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
    write_clip(tmp_path / 'clip.mp4', walk(frames=1) * 500)
    words = 'track', 'slow', 'clip.mp4', '--out', 'out', '--video', '--import', 'mine'
    process = subprocess.Popen([sys.executable, '-m', 'mmlt', *words], cwd=tmp_path)
    partial = tmp_path / 'out' / 'clip.partial.txt'
    while process.poll() is None and not (partial.exists() and partial.read_text().count('\n') > 10):
        time.sleep(0.05)
    process.send_signal(number)
    assert process.wait() == 128 + number
    rows = partial.read_text().count('\n')
    assert rows - 1 <= video_facts(partial.with_suffix('.mp4'))[0] <= rows


def test_a_rank_that_fails_or_has_no_video_does_not_stop_the_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'slow.py').write_text(SLOW_DETECTOR)
    (tmp_path / 'a.mp4').write_text('not a video')
    write_clip(tmp_path / 'b.mp4', walk(frames=1) * 75)
    assert launch('launch.sh', 'track', 3, 'slow', 'a.mp4', 'b.mp4', '--out', 'out', '--import', 'slow') == 1
    assert len(frames_in(tmp_path / 'out' / 'b.txt')) == 75


def test_ranks_share_the_videos_and_pack_one_submission(tmp_path, capfd):
    for number in 1, 3, 6:
        write_images(tmp_path / 'test' / f'MOT17-0{number}-SDP' / 'img1', walk(frames=number))
    words = 'blobs', tmp_path / 'test', '--out', tmp_path / 'out', '--classes', 'person'
    assert launch('launch.sh', 'track', 2, *words) == 0
    log = capfd.readouterr().err
    assert [log.count(f'MOT17-0{number}-SDP: {number} frames') for number in (1, 3, 6)] == [1, 1, 1]
    assert len(zipfile.ZipFile(tmp_path / 'out' / 'submission.zip').namelist()) == 9


def test_the_online_tracks_stay_until_the_offline_ones_are_whole(tmp_path, monkeypatch):
    def interrupted(self, table, timeline):
        raise KeyboardInterrupt

    monkeypatch.setattr(ResultFiles, 'write_table', interrupted)
    assert track(write_clip(tmp_path / 'clip.mp4', walk()), tmp_path / 'out', '--offline') == 130
    assert (tmp_path / 'out' / 'clip.partial.txt').read_text().count('\n') == 12
