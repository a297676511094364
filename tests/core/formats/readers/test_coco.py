import importlib.util
import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from tests.mot_files import write_file, write_images, write_sequence

NAME = 'MOT17-02-SDP'
# A pedestrian, and a static person who is a distractor.
TRUTH = [[frame, 5, frame, 2, 8, 16, 1, 1, frame / 10] for frame in range(1, 9)]
TRUTH += [[frame, 9, 20, 2, 8, 16, 0, 7, 1] for frame in range(1, 9)]


@pytest.fixture
def converted(tmp_path, monkeypatch):
    """A MOT17 folder after mmdet's own converter has run on it."""
    root = tmp_path / 'MOT17'
    for name in NAME, 'MOT17-02-DPM':
        info = dict(name=name, imDir='img1', frameRate=25, seqLength=8, imWidth=32, imHeight=24)
        folder = write_sequence(root / 'train' / name, TRUTH, **info)
        write_images(folder / 'img1', [f'{number:06}.jpg' for number in range(1, 9)])
    (root / 'test').mkdir()
    mmdet = Path(importlib.util.find_spec('mmdet').origin).parent
    monkeypatch.setattr(sys, 'argv', ['', '-i', str(root), '-o', str(root / 'annotations'), '--split-train'])
    runpy.run_path(str(mmdet / '.mim/tools/dataset_converters/mot2coco.py'), run_name='__main__')
    return root


@pytest.mark.parametrize(
    'part, frames', [('train', range(8)), ('half-train', range(5)), ('half-val', range(5, 8))]
)
def test_mmdets_files_equal_the_text_that_they_came_from(converted, tmp_path, part, frames):
    file = converted / 'annotations' / f'{part}_cocoformat.json'
    (sequence,), (text,) = find_sequences(file), find_sequences(converted)
    assert (text.reader, sequence.reader) == ('mot', 'coco')
    assert (sequence.name, sequence.frames, sequence.fps, sequence.dialect) == (
        NAME,
        frames,
        25,
        text.dialect,
    )
    assert sequence.image_path(frames[0]) == text.image_path(frames[0])
    for column, values in vars(text.with_frames(frames).annotations).items():
        np.testing.assert_array_equal(getattr(sequence.annotations, column), values, column)

    results = write_file(tmp_path / f'{NAME}.txt', [[*row[:6], 1, -1, -1, -1] for row in TRUTH])
    scores = evaluate(file, results)['combined']
    assert (scores['TP'], scores['FP']) == (len(frames), 0)


def test_the_json_annotates_frames_that_have_no_text(converted):
    for folder in converted.glob('train/*/gt'):
        shutil.rmtree(folder)
    with pytest.raises(MmltError, match=r'half-train_cocoformat.json and .*half-val'):
        find_sequences(converted)
    for path in converted.glob('annotations/half-*'):
        path.unlink()
    assert [len(sequence.annotations) for sequence in find_sequences(converted)] == [len(TRUTH)]


def write_json(path, images, boxes, **more):
    images = [dict(id=n, file_name=f'{n}.jpg', width=32, height=24) | image for n, image in enumerate(images)]
    boxes = [dict(id=n, category_id=7, bbox=[1, 2, 8, 16]) | box for n, box in enumerate(boxes)]
    categories = [dict(id=7, name='cart'), dict(id=2, name='horse')]
    return write_file(path, json.dumps(dict(images=images, annotations=boxes, categories=categories, **more)))


@pytest.mark.parametrize(
    'key, numbers, frames',
    [
        ('frame_id', (0, 1), range(2)),
        ('frame_id', (1, 2), range(2)),
        ('frame_index', (30, 60), range(30, 61, 30)),
    ],
)
def test_frames_as_mmdet_bytetrack_and_tao_count_them(tmp_path, key, numbers, frames):
    images = [{'video_id': 4, key: number} for number in numbers]
    boxes = [
        dict(image_id=0, track_id=3),
        dict(image_id=1, track_id=3),
        dict(image_id=1, track_id=4, category_id=2),
    ]
    (sequence,) = find_sequences(
        write_json(tmp_path / 'a.json', images, boxes, videos=[dict(id=4, name='val/x')])
    )
    assert (sequence.name, sequence.frames, sequence.classes) == ('val-x', frames, ('horse', 'cart'))
    assert sequence.annotations.frames.tolist() == [frames[0], frames[1], frames[1]]
    assert sequence.annotations.labels.tolist() == [1, 1, 0]


def test_categories_of_one_name_are_one_class(tmp_path):
    path = write_json(tmp_path / 'a.json', [{}], [dict(image_id=0), dict(image_id=0, category_id=2)])
    (sequence,) = find_sequences(write_file(path, path.read_text().replace('horse', 'cart')))
    assert (sequence.classes, sequence.annotations.labels.tolist()) == (('cart',), [0, 0])


def test_no_benchmarks_rules_apply_but_crowds_forgive(tmp_path):
    boxes = [
        dict(image_id=0, instance_id=0),
        dict(image_id=0, instance_id=1, iscrowd=1.0, bbox=[15, 0, 17, 24]),
    ]
    data = write_json(tmp_path / 'a.json', [dict(video_id=1, frame_id=0)], boxes)
    results = [[1, 1, 1, 2, 8, 16, 1, 2], [1, 2, 20, 2, 4, 8, 1, 2], [1, 3, 10, 2, 4, 8, 1, 2]]
    scores = evaluate(data, write_file(tmp_path / 'a.txt', results))['combined']
    assert (scores['TP'], scores['FP'], scores['FN']) == (1, 1, 0)


def test_cocos_download_has_one_sequence_of_stills_for_each_split(tmp_path):
    for split in 'train2017', 'val2017':
        write_images(tmp_path / split, ['0.jpg'])
        write_images(tmp_path / split, ['1.jpg'], size=(20, 40))
        for task in 'instances', 'person_keypoints', 'captions':
            boxes = [dict(image_id=1), dict(image_id=0)]
            write_json(
                tmp_path / 'annotations' / f'{task}_{split}.json', [{}, dict(width=20, height=40)], boxes
            )
    write_file(tmp_path / 'scores.json', '{"combined": {"HOTA": 1}}')
    found = find_sequences(tmp_path)
    assert [sequence.name for sequence in found] == ['instances_train2017', 'instances_val2017']
    assert found[1].stills and found[1].image_path(1) == tmp_path / 'val2017' / '1.jpg'
    assert len(found[1].track_ids) == 2


@pytest.mark.parametrize(
    'images, boxes, message',
    [
        ([{}], [dict(image_id=0, bbox=[1, 2, 3])], r'annotations\[0\].bbox'),
        ([{}], [dict(image_id=0, bbox=[1, 2, -3, 4])], 'annotation 0 of image 0: the width is -3'),
        ([{}], [dict(image_id=5)], 'image 5 or category 7 is not listed'),
        ([{}, dict(id=0)], [], 'share an id'),
        ([dict(video_id=1)], [], 'no frame_id'),
        ([dict(video_id=1, frame_id=10**12)], [], 'Use frames 0 to'),
        ([dict(video_id=1, frame_id=0)] * 2, [], 'the same frame'),
        ([{}, {}], [dict(image_id=n, attributes=dict(track_id=0)) for n in (0, 1)], 'CVAT for video'),
    ],
)
def test_faults_are_named(tmp_path, images, boxes, message):
    with pytest.raises(MmltError, match=message):
        find_sequences(write_json(tmp_path / 'a.json', images, boxes))


def test_crowdhuman_ignores_masks_and_knows_visibility(tmp_path):
    box = dict(tag='person', fbox=[-4, 0, 10, 20], vbox=[0, 0, 5, 10])
    people = [box, box | dict(tag='mask'), box | dict(extra=dict(ignore=1))]
    write_file(tmp_path / 'annotation_val.odgt', json.dumps(dict(ID='1,a', gtboxes=people)))
    write_images(tmp_path / 'val' / 'Images', ['1,a.jpg'])
    (sequence,) = find_sequences(tmp_path)
    rows = sequence.annotations
    assert (rows.labels.tolist(), rows.boxes[0].tolist(), rows.visibility[0]) == (
        [0, -1, -1],
        [-4, 0, 6, 20],
        0.25,
    )
    assert sequence.size == (32, 24)
