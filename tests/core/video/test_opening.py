import re
import traceback

import numpy as np
import pytest

from mmlt.core import limits
from mmlt.core.errors import MmltError
from mmlt.core.video import is_live, open_source
from tests.blobs import walk, write_clip, write_images
from tests.conftest import REPO
from tests.core.video.clips import number_in, write_numbered


def test_images_are_in_numeric_order_and_the_assumed_rate_is_stated(tmp_path, caplog):
    folder = write_images(tmp_path / 'frames', walk(), 'shot{}.png')
    (folder / '._shot1.png').write_bytes(b'resource fork')
    source = open_source(folder)
    assert np.array_equal(list(source), walk())
    assert (source.fps, 'assuming 30 frames a second' in caplog.text) == (30, True)
    assert list(open_source(folder, fps=5, frames=slice(4, None, 6)).frames()) == [
        (folder / 'shot5.png', 4, 0.8),
        (folder / 'shot11.png', 10, 2.0),
    ]


@pytest.mark.parametrize('frames', [slice(-3, None), slice(0, -1), slice(None, None, 0), slice(5, 0, -1)])
def test_a_range_runs_forward(tmp_path, frames):
    with pytest.raises(MmltError, match='runs forward'):
        open_source(write_images(tmp_path / 'frames', walk()), frames=frames)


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


def test_a_file_is_one_source_by_any_name_and_its_namesake_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day in 'day1', 'day 2':
        (tmp_path / day).mkdir()
        write_clip(tmp_path / day / 'cam.mp4', walk())
    names = 'day1/cam.mp4', 'day 2/cam.mp4', 'day1/../day 2/cam.mp4', (tmp_path / 'day 2/cam.mp4').as_uri()
    first, *others = (open_source(name).identity for name in names)
    assert len(set(others)) == 1
    assert first not in others


@pytest.mark.parametrize(
    'typed',
    [
        'rtsp:/admin:hunter2@127.0.0.1/live',
        'rtsp//admin:hunter2@127.0.0.1/live',
        'rtsp:admin:hunter2@127.0.0.1',
        'rtsp:\\\\admin:hunter2@127.0.0.1\\live',
        'rtsp;//admin:my hunter2@127.0.0.1',
        'admin:hunter2@127.0.0.1/live',
        '127.0.0.1/video.cgi?user=admin&pwd=hunter2',
        'rstp://admin:hunter2@127.0.0.1/live',
        'rstp://admin:hunter2/live',
        'rstp://admin:hunter2/x@127.0.0.1/live',
    ],
)
def test_a_mistyped_address_is_not_echoed(typed):
    with pytest.raises(MmltError) as error:
        open_source(typed)
    assert 'hunter2' not in ''.join(traceback.format_exception(error.type, error.value, None))


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_numbered('street.mp4')
    exec(re.search(r'```python\n(.*?)```', (REPO / 'docs' / 'sources.md').read_text(), re.DOTALL)[1], {})
    frames = list(open_source('cut.mp4').frames())
    assert [number_in(frame.picture) for frame in frames] == list(range(10, 40, 2))
    assert frames[-1].time == pytest.approx(2.8)
