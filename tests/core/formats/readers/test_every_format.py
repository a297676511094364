"""The same clip in each format gives the same boxes, shows in stats, scores and trains."""

import shutil

import numpy as np
import pytest

from benchmarks.reading import FORMATS, link_images
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.core.limits import MAX_FILE_BYTES
from tests.mot_files import run_eval, write_results
from tests.runs import TINY, run

LENGTH = 8
TEXT_SUFFIXES = '.txt', '.json', '.odgt', '.xml', '.yaml'


@pytest.fixture(scope='module')
def original(scene):
    return find_sequences(scene)[0].with_frames(range(LENGTH))


@pytest.fixture(params=FORMATS)
def data(request, original, tmp_path):
    root, truth = tmp_path / 'data', original.annotations
    frames = [
        [[track, *box] for track, box in zip(rows.ids.tolist(), rows.boxes.tolist(), strict=True)]
        for rows in map(truth.at, original.frames)
    ]
    pattern = FORMATS[request.param](root, {'plaza': frames})
    link_images(root, pattern, 'plaza', [original.image_path(frame) for frame in original.frames])
    return root


def assert_same_clip(data, original):
    (sequence,) = find_sequences(data)
    found, truth = sequence.annotations, original.annotations
    assert sequence.frames == original.frames
    assert {sequence.classes[label] for label in found.labels} == {'pedestrian'}
    ours, theirs = (np.lexsort((table.ids, table.frames)) for table in (found, truth))
    if sequence.stills:
        ours = theirs = slice(None)
        assert len(sequence.track_ids) == len(truth)
    else:
        np.testing.assert_array_equal(found.ids[ours], truth.ids[theirs])
    np.testing.assert_array_equal(found.frames[ours], truth.frames[theirs])
    np.testing.assert_allclose(found.boxes[ours], truth.boxes[theirs], atol=0.01)
    for frame in 0, LENGTH - 1:
        assert sequence.image_path(frame).read_bytes() == original.image_path(frame).read_bytes()


def annotation_files(data):
    return [path for path in sorted(data.rglob('*')) if path.suffix in TEXT_SUFFIXES]


def test_boxes_and_images_are_the_originals(data, original):
    assert_same_clip(data, original)


def test_as_saved_on_windows(data, original):
    for path in annotation_files(data):
        path.write_text(path.read_text() + '\n\n', encoding='utf-8-sig', newline='\r\n')
    assert_same_clip(data, original)


def test_zipped(data, original, tmp_path):
    shutil.make_archive(tmp_path / 'downloads' / 'plaza', 'zip', data)
    assert_same_clip(tmp_path / 'downloads', original)


def test_stats_and_eval(data, tmp_path, capsys):
    (sequence,) = find_sequences(data)
    assert run('stats', data) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith(sequence.name))
    assert str(len(sequence.annotations)) in row.split()

    write_results(tmp_path / 'results' / f'{sequence.name}.txt', sequence.annotations, sequence.classes)
    scores = run_eval(data, tmp_path / 'results')['combined']
    assert (scores['HOTA'], scores['TP']) == (100, len(sequence.annotations))


def test_training_and_validation(data, tmp_path):
    options = 'model.classes=auto', 'train_cfg.val_interval=1'
    assert (
        run('train', TINY, '--data-root', data, '--work-dir', tmp_path / 'run', '--cfg-options', *options)
        == 0
    )
    is_tracked = not find_sequences(data)[0].stills
    assert len(list((tmp_path / 'run').glob('best_*.pth' if is_tracked else 'epoch_*.pth'))) == 1


def test_a_file_that_was_cut_off_is_named(data):
    path = annotation_files(data)[-1]
    path.write_text(path.read_text()[:-20] if path.parent.name != 'label_02' else path.read_text()[:-100])
    with pytest.raises(MmltError, match=path.name):
        find_sequences(data)


def test_a_file_past_the_limit_is_refused(data):
    with annotation_files(data)[-1].open('r+b') as file:
        file.truncate(4 * MAX_FILE_BYTES + 1)
    with pytest.raises(MmltError, match=r'size in bytes .* above the limit'):
        find_sequences(data)
