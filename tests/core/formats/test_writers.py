import csv
import json
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

from mmlt.core.formats import ResultFiles, VideoInfo
from mmlt.core.structures import Tracks

CLASSES = 'vélo, "red" <1>', '=HYPERLINK("x")'


def tracks(*ids):
    """Odd ids are of the second class, and a box's left edge is ten times its id."""
    ids = np.array(ids, np.int64)
    boxes = (ids[:, None] * [10, 0, 10, 0] + [0, 2.5, 8, 20]).astype(np.float32)
    return Tracks(boxes, ids, np.full(len(ids), 0.9, np.float32), ids % 2)


def write(folder, formats, frames, span=slice(0, None, 1)):
    video = VideoInfo('gate', 'a test', CLASSES, 10, (64, 48), span)
    with ResultFiles(folder, video, formats=formats) as files:
        for frame, ids in frames.items():
            files.write(frame, frame / 10, tracks(*ids))


def test_tables_have_times_and_class_names(tmp_path):
    write(tmp_path, ['csv', 'jsonl'], {0: [2], 1: [], 3: [1]})
    box = dict(top=2.5, width=8.0, height=17.5, score=0.9)
    expected = [
        {'frame': 1, 'time': 0.0, 'id': 2, 'class': CLASSES[0], 'left': 20.0, **box},
        {'frame': 4, 'time': 0.3, 'id': 1, 'class': CLASSES[1], 'left': 10.0, **box},
    ]
    assert [json.loads(line) for line in (tmp_path / 'gate.jsonl').read_text().splitlines()] == expected

    expected[1]['class'] = f"'{CLASSES[1]}"
    with (tmp_path / 'gate.csv').open(encoding='utf-8', newline='') as file:
        assert list(csv.DictReader(file)) == [{k: str(v) for k, v in row.items()} for row in expected]


def test_cvat_tracks_go_outside_in_gaps_and_at_their_end(tmp_path):
    write(tmp_path, ['cvat'], {4: [1, 2], 6: [1], 10: [2], 12: [2]}, slice(4, 100, 2))
    root = ElementTree.parse(tmp_path / 'gate.xml').getroot()
    task = root.find('meta/task')
    stated = [task.findtext(key) for key in ('size', 'start_frame', 'stop_frame', 'frame_filter')]
    assert stated == ['5', '4', '12', 'step=2']
    assert tuple(name.text for name in task.findall('labels/label/name')) == CLASSES
    found = {
        track.get('label'): [(int(box.get('frame')), int(box.get('outside'))) for box in track]
        for track in root.findall('track')
    }
    assert found == {CLASSES[1]: [(4, 0), (6, 0), (8, 1)], CLASSES[0]: [(4, 0), (6, 1), (10, 0), (12, 0)]}
    assert {box.get('occluded') for box in root.iter('box')} == {'0'}


def test_a_video_without_tracks_gives_valid_files(tmp_path):
    write(tmp_path, ['csv', 'jsonl', 'cvat'], {5: []})
    assert (tmp_path / 'gate.csv').read_text() == 'frame,time,id,class,left,top,width,height,score\n'
    assert (tmp_path / 'gate.jsonl').read_text() == ''
    assert ElementTree.parse(tmp_path / 'gate.xml').findtext('meta/task/size') == '6'


@pytest.mark.parametrize('name', ['csv', 'jsonl', 'cvat'])
def test_writers_keep_no_boxes_in_memory(tmp_path, name):
    crowd = tracks(*range(1, 21))
    with ResultFiles(tmp_path, VideoInfo('gate', 'a test', CLASSES, 10), formats=[name]) as files:
        tracemalloc.start()
        for frame in range(500):
            files.write(frame, frame / 10, crowd)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 16 * 500 * len(crowd)
