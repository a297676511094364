import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from mmlt.core.errors import MmltError
from mmlt.core.video import VideoWriter, open_source
from mmlt.core.video.planes import BT601
from tests.blobs import walk
from tests.conftest import REPO
from tests.core.video.clips import number_in, numbered


@pytest.mark.parametrize(('size', 'pixels'), [((640, 320), 'yuv420p'), ((161, 97), 'yuv444p')])
def test_video_is_h264_in_the_size_rate_and_colours_given(tmp_path, size, pixels):
    path, images = tmp_path / 'out.mp4', walk(size)
    with VideoWriter(path, 30000 / 1001, pixel_aspect=Fraction(4, 3)) as writer:
        for image in images:
            writer.write(image)
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt, stream.frames) == (
            'h264',
            pixels,
            12,
        )
        assert stream.sample_aspect_ratio == Fraction(4, 3)
        assert stream.codec_context.colorspace == BT601
    assert path.read_bytes().index(b'moov') < path.read_bytes().index(b'mdat')  # plays while it downloads
    capture = cv2.VideoCapture(str(path))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(29.97, abs=0.001)
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) == 12
    assert cv2.absdiff(capture.read()[1], images[0]).mean() < 2
    assert list(tmp_path.iterdir()) == [path]


def test_the_timing_is_kept_from_the_first_frame_on(tmp_path):
    times, canvas = [*np.arange(20) / 20, *(1 + np.arange(20) / 5)], numbered(0)
    with VideoWriter(tmp_path / 'out.mp4', 20) as writer:
        for number, time in enumerate(times):
            canvas[:] = numbered(number)
            writer.write(canvas, 100 + time)
    with av.open(tmp_path / 'out.mp4') as container:
        pictures = list(container.decode())
        assert container.duration == 5 * av.time_base
    assert [picture.time for picture in pictures] == pytest.approx(times)
    assert [number_in(picture.to_ndarray(format='bgr24')) for picture in pictures] == list(range(40))


def test_frames_of_one_time_are_all_kept(tmp_path):
    with VideoWriter(tmp_path / 'out.mp4', 20) as writer:
        for number, time in enumerate([0, 1, 1, 0.5, 2]):
            writer.write(numbered(number), time)
    assert [number_in(image) for image in open_source(tmp_path / 'out.mp4')] == list(range(5))


def test_the_video_plays_after_a_kill(tmp_path):
    code = f"""
from mmlt.core.video import VideoWriter
from tests.core.video.clips import numbered
writer = VideoWriter({str(tmp_path / 'out.mp4')!r}, 25)
for number in range(30):
    writer.write(numbered(number))
print(flush=True)
input()
"""
    with subprocess.Popen([sys.executable, '-c', code], cwd=REPO, stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        process.kill()
    capture, numbers = cv2.VideoCapture(str(tmp_path / 'out.mp4')), []
    while capture.grab():
        numbers.append(number_in(capture.retrieve()[1]))
    assert numbers[:24] == list(range(24))


def test_a_slow_encoder_holds_the_caller_back(tmp_path, monkeypatch):
    go, written = threading.Event(), []
    encode = VideoWriter._encode
    monkeypatch.setattr(VideoWriter, '_encode', lambda *arguments: go.wait() and encode(*arguments))
    with VideoWriter(tmp_path / 'out.mp4', 25) as writer:
        caller = threading.Thread(target=lambda: [written.append(writer.write(image)) for image in walk()])
        caller.start()
        caller.join(0.3)
        ahead = len(written)
        go.set()
        caller.join()
    assert ahead <= 4
    assert len(list(open_source(tmp_path / 'out.mp4'))) == 12


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    (path := Path(tmp_path, 'out.mp4')).mkdir()
    with pytest.raises(MmltError, match=r'out\.mp4 cannot be written'), VideoWriter(path, 25) as writer:
        for image in walk():
            writer.write(image)
