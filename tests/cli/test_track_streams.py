"""``mmlt track`` on streams from a server of the test's own, and on video whose rate varies."""

import io
import signal
import subprocess
import sys
import threading
import time

import av
import numpy as np
import pytest

import tests.blobs  # noqa: F401
from mmlt.cli import main
from mmlt.core.formats import read_results
from mmlt.core.outputs import record_of
from mmlt.core.video import live, open_source
from tests.conftest import REPO
from tests.core.video.clips import broadcast, file_server, serving, station, write_numbered


def track(source, out, *options):
    return main(['track', 'blobs', str(source), '--out', str(out), '--video', *options])


def test_a_lost_stream_fails_and_keeps_each_runs_results_without_secrets(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(live, 'RECONNECT_SECONDS', 0)
    with station(broadcast(30, first=64), None, broadcast(30, first=64)) as host:
        for _ in range(2):
            assert (
                track(f'http://admin:hunter2@{host}/live?token=hunter2', tmp_path, '--format', 'jsonl') == 1
            )
    said = capsys.readouterr().err
    assert said.count('is lost') == 2
    assert 'hunter2' not in said
    assert not any(b'hunter2' in path.name.encode() + path.read_bytes() for path in tmp_path.iterdir())
    assert len(list(tmp_path.glob('*.txt'))) == 2
    assert [open_source(path).length > 0 for path in tmp_path.glob('*.mp4')] == [True, True]


def test_files_of_one_server_keep_their_own_results(tmp_path):
    with file_server(write_numbered(io.BytesIO(), 20, first=64, format='matroska').getvalue()) as host:
        for name in 'a', 'b', 'a':
            assert track(f'http://{host}/{name}.mkv', tmp_path) == 0
    assert [open_source(path).length for path in tmp_path.glob('*.mp4')] == [20, 20]


@pytest.mark.parametrize('typed', ['rtsp:/admin:hunter2@host/live', 'rtsp//admin:hunter2@host/live'])
def test_a_mistyped_url_is_not_echoed(tmp_path, capsys, typed):
    assert track(typed, tmp_path) == 1
    assert 'hunter2' not in capsys.readouterr().err


def test_a_url_in_the_wrong_place_is_not_echoed(tmp_path, capsys):
    with pytest.raises(SystemExit):
        track('clip.mp4', tmp_path, 'rtsp://admin:hunter2@host/live')
    assert 'unrecognized arguments: rtsp://host\n' in capsys.readouterr().err


def test_the_drawn_video_has_the_sources_timing(tmp_path):
    times = [*np.arange(20) / 20, *(1 + np.arange(20) / 5)]
    assert track(write_numbered(tmp_path / 'slows.mkv', fps=20, times=times), tmp_path) == 0
    with av.open(tmp_path / 'slows.mp4') as drawn:
        assert [picture.time for picture in drawn.decode()] == pytest.approx(times, abs=0.002)


def stop_on_a_silent_stream(out, number, option, has_begun):
    """The exit status of a run that gets the signal ``number`` once ``has_begun()``."""
    finished = threading.Event()

    def answer(request):
        request.begin()
        for first in range(0, 1000, 50):
            request.wfile.write(broadcast(50, first))
            if finished.wait(0.5):
                time.sleep(5)  # The reader's thread is waiting on the socket when the signal comes.
                return

    with serving(answer) as host:
        words = 'track', 'blobs', f'http://{host}/', '--out', out, option, '--import', 'tests.blobs'
        with subprocess.Popen([sys.executable, '-m', 'mmlt', *words], cwd=REPO) as process:
            while process.poll() is None and not has_begun():
                time.sleep(0.05)
            finished.set()
            process.send_signal(number)
    return process.returncode


def bytes_in(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern))


@pytest.mark.parametrize('number', [signal.SIGTERM, signal.SIGKILL])
def test_a_run_on_a_silent_stream_can_be_stopped_and_its_video_plays(tmp_path, number):
    status = stop_on_a_silent_stream(
        tmp_path, number, '--video', lambda: bytes_in(tmp_path, '*.mp4') > 30_000
    )
    assert status == (-number if number == signal.SIGKILL else 128 + number)
    [video] = tmp_path.glob('*.mp4')
    assert len(list(open_source(video))) > 3


def test_sigterm_is_the_normal_end_of_a_stream_that_is_revised_offline(tmp_path):
    status = stop_on_a_silent_stream(
        tmp_path, signal.SIGTERM, '--offline', lambda: bytes_in(tmp_path, '*.txt') > 500
    )
    [results] = tmp_path.glob('*.txt')
    assert (status, record_of(results).whole, len(read_results(results)) > 5) == (0, True, True)
