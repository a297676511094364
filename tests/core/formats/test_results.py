import zipfile

import numpy as np
import pytest

from mmlt.core.errors import MmltError
from mmlt.core.formats import (
    ResultFiles,
    VideoInfo,
    find_sequences,
    read_detections,
    read_results,
    write_submission,
)
from mmlt.core.structures import BoxTable, Tracks
from tests.mot_files import WALKERS, write_file, write_images, write_results, write_sequence

TRACKS = Tracks(
    np.float32([[1, 2, 4, 8.5], [-3, 0, 1, 1]]), np.array([1, 2**40]), np.array([0.5, 1]), np.arange(2)
)
TABLE = BoxTable.from_tracks([0, 2], [TRACKS, TRACKS])


def test_rows_have_ten_values_and_are_flushed(tmp_path):
    with ResultFiles(tmp_path, VideoInfo('a', 'a test', ('person',), 30)) as writer:
        writer.write(6, 0.2, TRACKS[:0])
        writer.write(7, 0.23, TRACKS[:1])
        assert (tmp_path / 'a.partial.txt').read_text() == '8,1,1.000,2.000,3.000,6.500,0.5000,-1,-1,-1\n'
    assert sorted(path.name for path in tmp_path.iterdir()) == ['a.txt', 'mmlt-outputs.jsonl']


def test_round_trip_replaces_earlier_results(tmp_path):
    for table in TABLE[:0], TABLE[:1], TABLE:
        write_results(tmp_path / 'a.txt', table, ['car', 'person'])
        np.testing.assert_equal(vars(read_results(tmp_path / 'a.txt')), vars(table))


@pytest.mark.parametrize(('labels', 'expected'), [(['person', 'bus', 'car'], [2, 0]), (['person'], [-1, 0])])
def test_classes_are_matched_by_name(tmp_path, labels, expected):
    (sequence,) = find_sequences(write_sequence(tmp_path / 'a', labels=labels))
    write_results(tmp_path / 'a.txt', TABLE, ['car', 'person'])
    assert read_results(tmp_path / 'a.txt', sequence).labels.tolist() == expected * 2


def test_columns_of_integers_are_read_as_floats(tmp_path):
    table = read_results(write_file(tmp_path / 'a.txt', WALKERS[:1]))
    assert table.boxes.dtype == table.scores.dtype == np.float64


def test_class_file_of_another_version_is_refused(tmp_path):
    (sequence,) = find_sequences(write_sequence(tmp_path / 'a'))
    write_results(tmp_path / 'a.txt', TABLE, ['car', 'person'])
    (tmp_path / 'mmlt-outputs.jsonl').unlink()
    write_file(tmp_path / 'mmlt-classes.json', '{"version": 2}')
    with pytest.raises(MmltError, match='newer mmlt'):
        read_results(tmp_path / 'a.txt', sequence)


@pytest.mark.parametrize('rest', ['', ',-1,-1,-1', ',-4.2,7.5,0'])
def test_detections_have_no_ids_and_any_score(tmp_path, rest):
    path = write_file(tmp_path / 'det.txt', f'2,-1,0,0,5,5,71.5{rest}\n2,-1,1,1,5,5,-0.3{rest}\n')
    table = read_detections(path)
    assert (table.scores.tolist(), table.labels.tolist(), table.ids.tolist()) == (
        [71.5, -0.3],
        [0, 0],
        [-1, -1],
    )
    with pytest.raises(MmltError, match='mmlt associate'):
        read_results(path)


@pytest.mark.parametrize(
    'target', ['annotations/uav.txt', 'annotations/new.txt', 'a/gt/a.txt', 'uav.txt', 'x.txt']
)
def test_source_files_are_never_replaced(tmp_path, target):
    write_file(tmp_path / 'annotations' / 'uav.txt', [[1, 1, 0, 0, 5, 5, 1, 4, 0, 0]])
    write_images(tmp_path / 'sequences' / 'uav', ['1.jpg'])
    write_sequence(tmp_path / 'a', [[1, 1, 0, 0, 5, 5, 1, -1, -1, -1]])
    write_file(tmp_path / 'uav.txt', WALKERS)
    (tmp_path / 'x.txt').symlink_to(tmp_path / 'a' / 'gt' / 'gt.txt')
    before = {path: path.read_bytes() for path in tmp_path.rglob('*.*')}
    with pytest.raises(MmltError, match=r'holds your annotations|no record of writing it'):
        write_results(tmp_path / target, TABLE, ['car', 'person'])
    assert {path: path.read_bytes() for path in tmp_path.rglob('*.*')} == before


@pytest.mark.parametrize(
    ('name', 'members'),
    [
        ('MOT17-01-SDP', {'MOT17-01-DPM.txt', 'MOT17-01-FRCNN.txt', 'MOT17-01-SDP.txt'}),
        ('MOT20-04', {'MOT20-04.txt'}),
        ('dancetrack0003', {'tracker/dancetrack0003.txt'}),
    ],
)
def test_submission_layouts(tmp_path, name, members):
    sequences = find_sequences(write_sequence(tmp_path / name, None, seqLength=3))
    write_results(tmp_path / f'{name}.txt', TABLE, ['pedestrian'])
    with zipfile.ZipFile(write_submission(tmp_path, sequences)) as archive:
        assert set(archive.namelist()) == members
        assert {archive.read(member) for member in members} == {(tmp_path / f'{name}.txt').read_bytes()}
