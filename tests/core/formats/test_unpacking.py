import cv2
import numpy as np
import pytest

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences, unpacking
from mmlt.core.video import VideoWriter
from tests.mot_files import WALKERS, write_sequence, write_zip

EXPORT = {'gt/gt.txt': WALKERS, 'gt/labels.txt': 'fish\r\nsea turtle'}
IMAGE = cv2.imencode('.png', np.zeros((24, 32, 3), np.uint8))[1].tobytes()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv('MMLT_CACHE', str(tmp_path / 'cache'))
    return tmp_path / 'cache'


def test_exports_are_named_after_their_zips_and_unpack_into_the_cache(tmp_path, cache):
    data = tmp_path / 'data'
    write_zip(data / 'reef.zip', EXPORT | {f'img1/{n:06}.PNG': IMAGE for n in range(1, 5)})
    write_zip(data / 'bay.zip', {name.replace('/', '\\'): content for name, content in EXPORT.items()})
    write_zip(data / 'flat.zip', {'gt.txt': WALKERS, 'labels.txt': 'fish'})
    write_zip(data / 'submission.zip', {'reef.txt': WALKERS})
    before = set(data.rglob('*'))
    bay, flat, reef = find_sequences(data)
    assert (bay.name, bay.classes, flat.classes) == ('bay', ('fish', 'sea turtle'), ('fish',))
    assert (reef.dialect.name, reef.length, reef.size) == ('cvat', 4, (32, 24))
    assert reef.image_path(3).is_relative_to(cache) and set(data.rglob('*')) == before


def test_changed_zip_is_unpacked_again_and_named_in_errors(tmp_path):
    find_sequences(write_zip(tmp_path / 'reef.zip', EXPORT))
    with pytest.raises(MmltError, match=r'reef\.zip/gt/gt\.txt, line 1: class 3'):
        find_sequences(write_zip(tmp_path / 'reef.zip', EXPORT | {'gt/gt.txt': '1,1,0,0,5,5,1,3,1'}))


def test_zip_beside_its_unpacked_folder_counts_once(tmp_path):
    write_zip(tmp_path / 'data' / 'reef.zip', EXPORT)
    folder = write_sequence(tmp_path / 'data' / 'reef')
    assert [sequence.path for sequence in find_sequences(tmp_path / 'data')] == [folder]


@pytest.mark.parametrize('video', ['reef.mp4', 'footage.mp4'])
def test_export_beside_its_video(tmp_path, cache, video):
    write_zip(tmp_path / 'data' / 'reef.zip', EXPORT | {'gt/gt.txt': [[5, 1, 0, 0, 9, 9, 1, 1, 1]]})
    with VideoWriter(tmp_path / 'data' / video, 12) as writer:
        for frame in range(5):
            writer.write(np.full((48, 64, 3), 50 * frame, np.uint8))
    (sequence,) = find_sequences(tmp_path / 'data')
    assert (sequence.length, sequence.fps, sequence.size) == (5, 12, (64, 48))
    assert not list(cache.rglob('*.jpg'))
    assert cv2.imread(str(sequence.image_path(4))).mean() == pytest.approx(200, abs=5)
    assert len(list((tmp_path / 'data').iterdir())) == 2


@pytest.mark.parametrize('name', ['../escaped', 'gt/../../escaped', '..\\escaped', '{tmp}/escaped'])
def test_zip_cannot_write_outside_its_folder(tmp_path, name):
    with pytest.raises(MmltError, match='points outside'):
        find_sequences(write_zip(tmp_path / 'a.zip', EXPORT | {name.format(tmp=tmp_path): 'x'}))
    assert not list(tmp_path.rglob('*escaped')) and not list(tmp_path.rglob('gt.txt'))


def test_zip_that_expands_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, 'MAX_FILE_BYTES', 2**16)
    with pytest.raises(MmltError, match='unpacked size'):
        find_sequences(write_zip(tmp_path / 'a.zip', EXPORT | {'zeros': bytes(2**20)}))


def test_damaged_zips_leave_nothing_half_unpacked(tmp_path, cache):
    path = write_zip(tmp_path / 'a.zip', EXPORT | {'noise': np.random.default_rng(0).bytes(4000)})
    whole = path.read_bytes()
    for content, message in (whole[:2000], 'not a complete'), (whole[:2000] + bytes(9) + whole[2009:], 'CRC'):
        path.write_bytes(content)
        with pytest.raises(MmltError, match=message):
            find_sequences(path)
    assert not list(cache.rglob('gt.txt'))
