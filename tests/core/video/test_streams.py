"""Files and live streams on a server of the test's own, and pretend cameras."""

import io
import os
import socket
import threading
import time
import traceback
import weakref

import cv2
import numpy as np
import pytest

from mmlt.core.errors import MmltError
from mmlt.core.video import live, open_source, streams
from tests.core.video.clips import (
    FPS,
    LIVE_FPS,
    OPEN_GOP,
    broadcast,
    file_server,
    number_in,
    numbered,
    rtsp_camera,
    serving,
    station,
    write_numbered,
)


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(live, 'RECONNECT_SECONDS', 0.2)


def until_lost(source, pause=0.0):
    frames = []
    with pytest.raises(MmltError, match='is lost'):
        for frame in source.frames():
            frames.append(frame)
            time.sleep(pause)
    return frames


@pytest.mark.parametrize('name', ['end.mp4', 'a.mkv', 'a.ts', 'a.avi', 'a.h264'])
def test_a_file_on_a_server_is_read_whole(tmp_path, name, caplog):
    with file_server(
        write_numbered(tmp_path / name, 300, options=OPEN_GOP | {'crf': '1'}).read_bytes()
    ) as host:
        source = open_source(f'http://{host}/{name}')
        time.sleep(0.05)  # in which a live source would drop frames
        frames = list(source.frames())
        chosen = list(open_source(f'http://{host}/{name}', frames=slice(30, 50, 8)).frames())
    assert not source.live
    assert [f.number for f in frames] == [number_in(f.picture) for f in frames] == list(range(300))
    assert [f.time for f in frames] == pytest.approx(np.arange(300) / FPS)
    assert [f.number for f in chosen] == [number_in(f.picture) for f in chosen] == [30, 38, 46]
    assert not caplog.records


@pytest.mark.parametrize(
    ('name', 'muxer'), [('a.mp4', {'movflags': 'faststart'}), ('a.mkv', {}), ('a.ts', {})]
)
def test_a_download_that_breaks_off_is_an_error(tmp_path, name, muxer):
    data = write_numbered(tmp_path / name, 300, **muxer).read_bytes()
    with file_server(data, len(data) // 2) as host, pytest.raises(MmltError, match='broke off after 1'):
        list(open_source(f'http://{host}/{name}'))


def test_a_clock_that_starts_again_renumbers_nothing():
    parts = [write_numbered(io.BytesIO(), 60, first=first, format='mpegts').getvalue() for first in (0, 60)]
    with file_server(b''.join(parts)) as host:
        frames = list(open_source(f'http://{host}/joined.ts').frames())
    assert [f.number for f in frames] == [number_in(f.picture) for f in frames] == list(range(120))
    assert frames[-1].time == pytest.approx(11.9)


def test_a_damaged_packet_on_a_server_renumbers_nothing(tmp_path):
    data = bytearray(write_numbered(tmp_path / 'a.mp4', movflags='faststart').read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = b'\xff' * 3000
    with file_server(data) as host:
        frames = list(open_source(f'http://{host}/a.mp4').frames())
    assert len(frames) < 100
    assert frames[-1].number == number_in(frames[-1].picture) == 99


@pytest.mark.skipif(not hasattr(os, 'mkfifo'), reason='needs named pipes')
def test_a_pipe_is_read_whole(tmp_path):
    os.mkfifo(pipe := tmp_path / 'pipe')
    threading.Thread(target=pipe.write_bytes, args=[broadcast()], daemon=True).start()
    assert [number_in(image) for image in open_source(pipe)] == list(range(60))


def test_a_slow_reader_gets_the_newest_frames_with_their_own_numbers_and_times():
    with station(broadcast()) as host:
        source = open_source(f'http://{host}/live')
        frames = until_lost(source, pause=0.3)
    assert (source.live, source.length, source.fps) == (True, None, LIVE_FPS)
    assert len(frames) < 30
    assert frames[-1].number == 59
    for frame in frames:
        assert frame.number == number_in(frame.picture) == pytest.approx(frame.time * LIVE_FPS)


def test_an_rtsp_camera_keeps_its_own_clock():
    with rtsp_camera(80, LIVE_FPS) as host:
        source = open_source(f'rtsp://admin:hunter2@{host}/live')
        frames = until_lost(source)
    assert (source.live, source.fps, source.size) == (True, LIVE_FPS, (160, 48))
    assert frames[-1].number >= 78
    for frame in frames:
        assert frame.number == number_in(frame.picture) == pytest.approx(frame.time * LIVE_FPS, abs=0.01)


@pytest.mark.parametrize('is_over', [False, True])
def test_a_playlist_is_live_until_it_says_that_it_is_over(is_over):
    segment, listings = broadcast(50), []

    def answer(request):
        playlist = '#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n0.ts\n'
        if is_over or listings:
            playlist += '#EXT-X-ENDLIST\n'
        listings.append(playlist)
        data = segment if request.path.endswith('.ts') else playlist.encode()
        request.begin(Content_Length=len(data))
        request.wfile.write(data)

    with serving(answer) as host:
        source = open_source(f'http://{host}/live.m3u8')
        frames = list(source.frames())
    assert source.live != is_over
    assert frames[-1].number == number_in(frames[-1].picture) == 49
    assert len(frames) == 50 or not is_over


def test_a_stream_that_comes_back_runs_on(monkeypatch, caplog):
    monkeypatch.setattr(live, 'RECONNECT_SECONDS', 60)
    with (
        station(broadcast(20), None, broadcast(20, first=500)) as host,
        open_source(f'http://{host}/') as source,
    ):
        frames = []
        for frame in source.frames():
            frames.append(frame)
            if number_in(frame.picture) == 519:
                break
    assert (np.diff([(frame.number, frame.time) for frame in frames], axis=0) > 0).all()
    assert frames[-1].time > 0.75 + 38 / LIVE_FPS  # two pauses before an attempt
    assert frames[-1].number == pytest.approx(frames[-1].time * LIVE_FPS, abs=1)
    assert caplog.text.count('Reconnecting') == 1


def test_a_live_source_stops_at_the_end_of_its_range():
    with station(broadcast()) as host:
        numbers = [f.number for f in open_source(f'http://{host}/', frames=slice(10, 40, 5)).frames()]
    assert 10 <= numbers[0] <= numbers[-1] < 40
    assert (np.diff(numbers) >= 5).all()


def test_motion_jpeg_is_timed_by_its_arrival():
    def answer(request):
        request.begin(Content_Type='multipart/x-mixed-replace; boundary=frame')
        for number in range(1000):
            jpeg = cv2.imencode('.jpg', numbered(number))[1].tobytes()
            header = f'--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n'
            request.wfile.write(header.encode() + jpeg + b'\r\n')
            time.sleep(0.002 if number < 60 else 0.2)

    with serving(answer) as host, open_source(f'http://{host}/', frames=slice(62, None)) as source:
        frames = source.frames()
        first, *_, last = (next(frames) for _ in range(4))
    assert source.live
    assert last.number == number_in(last.picture)
    assert (last.time - first.time) / (last.number - first.number) > 0.1  # FFmpeg would say 0.04.


@pytest.mark.parametrize('is_closed', [False, True])
def test_a_silent_stream_is_lost_or_can_be_closed_at_once(monkeypatch, is_closed):
    monkeypatch.setattr(streams, 'SILENCE_SECONDS', 600 if is_closed else 1)
    finished = threading.Event()

    def answer(request):
        request.begin()
        request.wfile.write(waiting.pop() if waiting else b'')
        finished.wait()

    waiting = [broadcast(100)]
    with serving(answer) as host:
        source = open_source(f'http://{host}/')
        if is_closed:
            threading.Timer(1.2, source.close).start()
        frames = list(source.frames()) if is_closed else until_lost(source)
        finished.set()
    assert frames


def test_streams_of_one_host_differ_in_nothing_that_is_secret(tmp_path):
    with file_server(write_numbered(tmp_path / 'a.mkv', 5).read_bytes()) as host:
        urls = [
            f'http://{user}@{host}/hunter2?door={door}'
            for user, door in [('a:hunter2', 1), ('b:c', 1), ('b:c', 2)]
        ]
        sources = [open_source(url) for url in urls]
        for source in sources:
            source.close()
    assert {source.name for source in sources} == {f'http-{host.replace(":", "-")}'}
    assert sources[0].identity == sources[1].identity != sources[2].identity
    assert 'hunter2' not in sources[0].identity


@pytest.mark.parametrize('rest', ['missing?token=hunter2', 'missing?password=p@hunter2'])
def test_a_refusal_keeps_its_secrets(rest):
    with station() as host, pytest.raises(MmltError, match='Check the address') as error:
        open_source(f'http://user:hunter2@{host}/{rest}')
    assert 'hunter2' not in ''.join(traceback.format_exception(error.type, error.value, None))


def test_an_rtsp_camera_that_is_off_is_named_by_its_host():
    with socket.socket() as deaf:
        deaf.bind(('127.0.0.1', 0))
        host = f'127.0.0.1:{deaf.getsockname()[1]}'
        with pytest.raises(MmltError, match=rf'^rtsp://{host}: cannot be read as video \(Connection refused'):
            open_source(f'RTSP://admin:hunter2@{host}/live')


class Webcam:
    """Stands in for ``cv2.VideoCapture``. Each opening gives the images of the next of ``sessions``."""

    def __init__(self, *sessions):
        self.sessions, self.is_open = list(sessions), False

    def __call__(self, index):
        self.images, self.is_open = iter(self.sessions.pop(0) if self.sessions else ()), True
        return self

    def read(self):
        time.sleep(0.001)
        image = next(self.images, None)
        return image is not None, image

    def get(self, key):
        return 0.0

    def release(self):
        self.is_open = False


def test_a_camera_with_no_rate_comes_back_at_another_size_and_is_then_lost(monkeypatch, caplog):
    webcam = Webcam([numbered(1)], [cv2.resize(numbered(2), (320, 96))])
    monkeypatch.setattr(cv2, 'VideoCapture', webcam)
    source = open_source('2')
    assert (source.name, source.live, source.fps, source.size) == ('camera2', True, 30, (160, 48))
    assert number_in(until_lost(source)[-1].picture) == 2
    assert not webcam.is_open
    assert 'assuming 30' in caplog.text
    with pytest.raises(MmltError, match='Camera 1 gives no picture'):
        open_source(1)


def test_frames_that_nobody_takes_are_freed(monkeypatch):
    filmed, done = [], threading.Event()

    def film():
        for number in range(10**6):
            filmed.append(weakref.ref(image := numbered(number)))
            if number == 200:
                done.set()
            yield image

    monkeypatch.setattr(cv2, 'VideoCapture', Webcam(film()))
    with open_source(0) as source:
        done.wait()
        assert sum(image() is not None for image in filmed[:200]) <= 2
        assert next(source.frames()).number >= 199
