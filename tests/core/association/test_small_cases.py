"""``mmlt associate`` with its defaults, on detections with the quirks that real detectors have."""

import numpy as np
import pytest

from mmlt.core.formats import read_results
from tests.mot_files import write_file, write_sequence
from tests.runs import run

pytestmark = pytest.mark.parametrize('offline', [False, True], ids=['online', 'offline'])


def ids_and_rows(detections, frames, offline, labels=None):
    """How many of each `associate` makes of a file, on a 720p clip of so many frames."""
    folder = detections.parent
    clip = write_sequence(
        folder / 'clip', None, labels, frameRate=30, seqLength=frames, imWidth=1280, imHeight=720
    )
    assert run('associate', clip, detections, '--out', folder / 'out', *['--offline'] * offline) == 0
    tracks = read_results(folder / 'out' / 'clip.txt')
    return len(set(tracks.ids)), len(tracks)


def walker(frame, start, score):
    return [frame, -1, start + 2 * frame, 300, 40, 100, score, -1, -1, -1]


def test_a_car_that_is_called_a_truck_on_three_frames_in_ten(tmp_path, offline):
    rows = [
        [frame, -1, 100 + 4 * frame, 300, 120, 70, 0.8, 2 if frame % 10 in (4, 5, 6) else 1, -1, -1]
        for frame in range(1, 61)
    ]
    assert ids_and_rows(write_file(tmp_path / 'det.txt', rows), 60, offline, ['car', 'truck']) == (1, 60)


def test_a_detector_that_ran_on_every_third_frame(tmp_path, offline):
    detections = write_file(tmp_path / 'det.txt', [walker(frame, 100, 0.7) for frame in range(4, 62, 3)])
    assert ids_and_rows(detections, 61, offline) == (1, 58 if offline else 20)


def test_someone_who_leaves_the_picture_and_returns_a_second_later(tmp_path, offline):
    """Two others stand still, and the embeddings are perfect."""
    rows, people = [], []
    for frame in range(1, 91):
        corners = [(50, 50), (150, 50)]
        if not 30 < frame <= 60:
            corners.append((1090 + 5 * min(frame, 91 - frame), 200))
        rows += [[frame, x, y, x + 40, y + 100, 0.9] for x, y in corners]
        people += range(len(corners))
    np.savez(tmp_path / 'det.npz', **{'clip.detections': rows, 'clip.embeddings': np.eye(8)[people]})
    assert ids_and_rows(tmp_path / 'det.npz', 90, offline) == (3, 240)


def test_scores_in_percent_with_a_weak_stray_box_in_each_frame(tmp_path, offline):
    rows = [walker(frame, start, 90) for frame in range(1, 21) for start in (100, 200)]
    strays = np.random.default_rng(0).integers((600, 0), (1200, 200), (20, 2)).tolist()
    rows += [[frame, -1, x, y, 30, 60, 4, -1, -1, -1] for frame, (x, y) in enumerate(strays, 1)]
    assert ids_and_rows(write_file(tmp_path / 'det.txt', rows), 20, offline) == (2, 40)


def test_scores_that_are_all_unset(tmp_path, offline):
    rows = [walker(frame, start, -1) for frame in range(1, 21) for start in (100, 200)]
    assert ids_and_rows(write_file(tmp_path / 'det.txt', rows), 20, offline) == (2, 40)
