import http.server
import threading
import traceback
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mmlt.core import limits
from mmlt.core.errors import MmltError
from mmlt.core.video import is_live, open_source
from tests.blobs import walk, write_clip, write_images


def close_to(images, expected):
    return len(images) == len(expected) and np.abs(np.int16(images) - expected).mean() < 1


@pytest.fixture
def server(tmp_path):
    """The address of a server of ``tmp_path`` on this computer."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f'127.0.0.1:{running.server_port}'
        running.shutdown()


@pytest.mark.parametrize('name', ['clip.mp4', 'clip.mkv', 'a:b é.mov'])
def test_a_video_has_its_frames_size_and_rate(tmp_path, name, caplog):
    source = open_source(write_clip(tmp_path / name, walk((161, 97)), fps=12))
    assert (source.size, source.fps, source.live) == ((161, 97), 12, False)
    assert close_to(list(source), walk((161, 97)))
    assert not caplog.records


@pytest.mark.parametrize('rotation', [90, -90, 180])
def test_a_rotation_tag_is_applied_as_opencv_does(tmp_path, rotation):
    path = write_clip(tmp_path / 'phone.mp4', walk(), rotation=rotation)
    expected = cv2.VideoCapture(str(path)).read()[1]
    with open_source(path) as source:
        assert source.size == ((160, 96) if rotation == 180 else (96, 160))
        assert close_to([next(iter(source))], [expected])


@pytest.mark.parametrize(('name', 'options'), [('cut.mp4', {'movflags': 'faststart'}), ('cut.mkv', {})])
def test_a_truncated_video_gives_what_it_has_with_a_warning(tmp_path, name, options, caplog):
    path = write_clip(tmp_path / name, walk(frames=60), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    images = list(open_source(path))
    assert 25 < len(images) < 40
    assert close_to(images[:-1], walk(frames=len(images) - 1))
    assert f'gave {len(images)} frames' in caplog.text


@pytest.mark.parametrize('claimed', [5, 500])
def test_a_wrong_frame_count_does_not_change_what_is_read(tmp_path, claimed, caplog):
    path = write_clip(tmp_path / 'clip.avi', walk())
    data = bytearray(path.read_bytes())
    length = data.index(b'strh') + 40
    data[length : length + 4] = claimed.to_bytes(4, 'little')
    path.write_bytes(data)
    assert close_to(list(open_source(path)), walk())
    assert ('its header says 20.0 s' in caplog.text) == (claimed == 500)


def test_a_damaged_packet_does_not_end_the_video(tmp_path, caplog):
    path = write_clip(tmp_path / 'clip.mp4', walk(frames=60), movflags='faststart')
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 800] = b'\xff' * 800
    path.write_bytes(data)
    images = list(open_source(path))
    assert 50 < len(images) < 60
    assert close_to(images[-1:], walk(frames=60)[-1:])
    assert 'damaged' in caplog.text


def test_a_closed_video_reads_no_further(tmp_path):
    source = open_source(write_clip(tmp_path / 'clip.mp4', walk()))
    images = iter(source)
    next(images)
    source.close()
    assert list(images) == []


@pytest.mark.parametrize('content', [b'', b'not a video' * 100])
def test_other_files_are_refused_by_name(tmp_path, content):
    (tmp_path / 'x.mp4').write_bytes(content)
    with pytest.raises(MmltError, match=r'x\.mp4: cannot be read as video'):
        open_source(tmp_path / 'x.mp4')


def test_images_are_in_numeric_order_and_the_assumed_rate_is_stated(tmp_path, caplog):
    folder = write_images(tmp_path / 'frames', walk(), 'shot{}.png')
    (folder / '._shot1.png').write_bytes(b'resource fork')
    source = open_source(folder)
    assert np.array_equal(list(source), walk())
    assert (source.fps, 'assuming 30 frames a second' in caplog.text) == (30, True)
    assert open_source(folder, fps=5).fps == 5


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(walk()[0]).save(tmp_path / '1.jpg', exif=exif)
    assert open_source(tmp_path).size == (96, 160)


@pytest.mark.parametrize(('content', 'message'), [(b'', 'cannot be read'), (None, 'is 200x96, but')])
def test_a_bad_image_is_named(tmp_path, content, message):
    folder = write_images(tmp_path / 'frames', [*walk(frames=2), *walk((200, 96), 1)])
    if content is not None:
        (folder / '000003.png').write_bytes(content)
    with pytest.raises(MmltError, match=rf'000003\.png {message}'):
        list(open_source(folder))


def test_oversized_frames_are_refused(tmp_path, monkeypatch):
    inputs = write_clip(tmp_path / 'clip.mp4', walk()), write_images(tmp_path / 'frames', walk())
    monkeypatch.setattr(limits, 'MAX_IMAGE_SIDE', 100)
    for source in inputs:
        with pytest.raises(MmltError, match='above the limit of 100'):
            open_source(source)


def test_a_folder_named_like_a_camera_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / '1').mkdir()
    assert [is_live(source) for source in ('0', '1', 1, 'clip.mp4')] == [True, False, True, False]


def test_a_stream_is_named_without_its_secrets(tmp_path, server):
    write_clip(tmp_path / 'secret.mkv', walk())
    source = open_source(f'http://user:secret@{server}/secret.mkv?token=secret')
    assert (source.name, source.live) == (f'http-{server.replace(":", "-")}', False)
    assert close_to(list(source), walk())


@pytest.mark.parametrize('rest', ['missing?token=secret', 'missing?password=p@secret'])
def test_a_failed_stream_keeps_its_secrets(server, rest):
    url = f'http://user:secret@{server}/{rest}'
    with pytest.raises(MmltError, match='Check the address') as error:
        open_source(url)
    assert 'secret' not in ''.join(traceback.format_exception(error.type, error.value, None))
