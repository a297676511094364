"""Only training stores a video's frames, and ``mmlt cache`` shows and clears them."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from tests.core.formats.users_files import walker, write_video
from tests.mot_files import write_file, write_zip


@pytest.fixture(autouse=True)
def export(shell):
    write_zip(Path('data/yard.zip'), {'gt/gt.txt': walker(range(5, 41)), 'gt/labels.txt': 'crate'})
    write_video(Path('data/yard.mp4'), 40)


def stored():
    return sorted(Path('.cache').rglob('*.jpg'))


def test_looking_at_data_stores_no_frame(shell):
    write_file(Path('det.txt'), walker(range(5, 41)))
    for line in 'stats data', 'associate data det.txt --out out --video', 'eval data out':
        shell.run(line)
    assert not stored()


def test_only_the_frames_that_are_trained_on_are_stored():
    (sequence,) = find_sequences('data', 'first-half')
    sequence.store_frames()
    assert [path.stem for path in stored()] == [f'{frame:06}' for frame in range(5, 21)]
    assert cv2.imread(str(sequence.image_path(19))).mean() == pytest.approx(4 * 19, abs=3)


def test_touched_sources_are_not_unpacked_again():
    def files():
        find_sequences('data')[0].store_frames()
        return stored() + list(Path('.cache').rglob('gt.txt'))

    before = files()
    for path in Path('data').iterdir():
        path.touch()
    assert files() == before


def test_a_disk_with_too_little_room_is_left_alone(monkeypatch):
    (sequence,) = find_sequences('data')
    monkeypatch.setattr(shutil, 'disk_usage', lambda path: SimpleNamespace(free=10_000))
    with pytest.raises(MmltError, match=r'Storing 36 frames .* has 10\.0 kB free'):
        sequence.store_frames()
    assert not stored()


def test_the_cache_is_shown_and_cleared(shell):
    find_sequences('data')[0].store_frames()
    notes = write_file(Path('.cache/notes/mine.txt'), 'kept')
    assert 'frames' in shell.run('cache') and 'kB' in shell.said
    assert 'no kind' in shell.refusal('cache --clear notes')
    shell.run('cache --clear frames')
    assert not stored() and list(Path('.cache').rglob('gt.txt'))
    assert 'is empty' in shell.run('cache --clear') and notes.read_text() == 'kept'
    assert find_sequences('data')[0].image_path(9).exists()
