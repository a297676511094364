import numpy as np
import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from tests import blobs
from tests.mot_files import run_eval, write_file, write_images, write_sequence, write_zip
from tests.runs import run

LABELS = '<labels><label><name>cart</name></label><label><name>person</name></label></labels>'


def task(size, start=0, step=1, tag='task', labels=LABELS, **more):
    fields = dict(size=size, start_frame=start, stop_frame=start + size * step - 1, **more)
    stated = ''.join(f'<{key}>{value}</{key}>' for key, value in fields.items())
    return f'<{tag}>{stated}<frame_filter>step={step}</frame_filter>{labels}</{tag}>'


def box(frame, left, inner='', **more):
    fields = (
        dict(frame=frame, outside=0, occluded=0, keyframe=1, xtl=left, ytl=2, xbr=left + 8, ybr=18) | more
    )
    stated = ' '.join(f'{key}="{value}"' for key, value in fields.items())
    return f'<box {stated}>{inner}</box>\n'


def track(number, *boxes, label='person', more=''):
    return f'<track id="{number}" label="{label}" {more}>\n{"".join(boxes)}</track>'


def export(meta, *tracks):
    return f'<annotations><version>1.1</version><meta>{meta}</meta>{"".join(tracks)}</annotations>'


def read(tmp_path, *parts):
    return find_sequences(write_file(tmp_path / 'yard.xml', export(*parts)))[0]


def lefts(sequence):
    rows = sequence.annotations
    return dict(zip(rows.frames.tolist(), rows.boxes[:, 0].tolist(), strict=True))


def test_keyframes_are_interpolated_and_outside_hides(tmp_path):
    boxes = box(10, 0), box(16, 6, occluded=1), box(20, 14, outside=1), box(26, 20)
    sequence = read(tmp_path, task(10, start=10, step=2), track(0, *boxes))
    assert lefts(sequence) == {10: 0, 12: 2, 14: 4, 16: 6, 18: 10, 26: 20, 28: 20}
    assert (sequence.frames, sequence.classes) == (range(10, 30, 2), ('cart', 'person'))
    assert np.isnan(sequence.annotations.visibility).all()
    assert set(sequence.annotations.labels) == {1}


def test_deleted_frames_are_neither_scored_nor_filled_in(tmp_path):
    sequence = read(tmp_path, task(4), track(0, box(0, 0), box(1, 1, keyframe=0), box(3, 3)))
    assert (lefts(sequence), sequence.unannotated.tolist()) == ({0: 0, 1: 1, 3: 3}, [2])


def test_attributes_rotation_and_other_shapes(tmp_path, caplog):
    seen, ignored = (
        '<attribute name="visibility">0.25</attribute>',
        '<attribute name="ignored">true</attribute>',
    )
    road = track(2, '<polygon frame="0" points="0,0;1,1;2,0"/>', label='road')
    sequence = read(
        tmp_path, task(1), track(0, box(0, 10, seen, rotation=90)), track(1, box(0, 0, ignored)), road
    )
    rows = sequence.annotations
    assert (rows.labels.tolist(), rows.visibility[0], sequence.classes) == ([1, -1], 0.25, ('cart', 'person'))
    np.testing.assert_allclose(rows.boxes[0], [6, 6, 22, 14])
    assert 'no polygon' in caplog.text


def test_shapes_are_not_taken_for_identities(tmp_path):
    shapes = (track(n, box(n, n), box(n + 1, n, outside=1)) for n in range(12))
    sequence = read(tmp_path, task(13), *shapes)
    assert len(sequence.annotations) == 12 and 'Annotate tracks' in sequence.unscorable


@pytest.mark.parametrize('tag, start, size', [('task', 0, 10), ('task', 12, 4), ('job', 20, 3)])
@pytest.mark.parametrize('pictures', ['video', 'images', None])
def test_a_step_and_a_start_pair_boxes_with_their_frames(tmp_path, tag, start, size, pictures):
    frames = range(start, start + 5 * size, 5)
    members = {'annotations.xml': export(task(size, start, 5, tag), track(0, *(box(n, n) for n in frames)))}
    clip = [blobs.picture((64, 24), (0, (n, 2, n + 8, 18))) for n in range(50)]
    if pictures == 'images':
        paths = sorted(blobs.write_images(tmp_path / 'all', clip).iterdir())
        members |= {f'images/frame_{n:06}.PNG': paths[n].read_bytes() for n in frames}
    exports = write_zip(tmp_path / 'exports' / 'yard.zip', members).parent
    if pictures == 'video':
        blobs.write_clip(exports / 'yard.mp4', clip)

    perfect = write_file(tmp_path / 'perfect.txt', [[n + 1, 1, n, 2, 8, 16, 1, 2] for n in range(50)])
    scores = evaluate(exports, perfect)['combined']
    assert (scores['HOTA'], scores['TP'], scores['FP']) == (100, size, 0)
    if pictures:
        (sequence,) = find_sequences(exports)
        assert sequence.training_frames.tolist() == list(frames)
        assert blobs.find_blobs(sequence.read_frame(frames[1]))[0, 0] == frames[1]


def test_a_project_numbers_its_tasks_one_after_another(tmp_path):
    tasks = task(3, 1, 2, labels='', id=8, name='gate') + task(2, labels='', id=9, name='yard')
    tracks = track(0, box(3, 3), more='task_id="8"'), track(1, box(8, 8), more='task_id="9"')
    write_file(
        tmp_path / 'annotations.xml', export(f'<project><tasks>{tasks}</tasks>{LABELS}</project>', *tracks)
    )
    write_images(tmp_path / 'images' / 'default', [f'frame_{n:06}.png' for n in (1, 3, 5, 7, 8)])
    gate, yard = find_sequences(tmp_path)
    assert (gate.name, lefts(gate), yard.name, lefts(yard)) == ('gate', {3: 3, 5: 3}, 'yard', {1: 8})
    assert yard.image_path(1).name == 'frame_000008.png'


def test_the_order_of_named_images_is_not_guessed(tmp_path):
    write_file(tmp_path / 'annotations.xml', export(task(3, mode='annotation'), track(0, box(0, 0))))
    write_images(tmp_path / 'images', ['img1.png', 'img2.png', 'img10.png'])
    with pytest.raises(MmltError, match='--image-order'):
        find_sequences(tmp_path)
    assert find_sequences(tmp_path, image_order='text')[0].image_path(1).name == 'img10.png'
    assert find_sequences(tmp_path, image_order='natural')[0].image_path(1).name == 'img2.png'


def test_a_video_that_is_too_short_is_refused(tmp_path):
    blobs.write_clip(tmp_path / 'camera 2.mp4', blobs.walk(frames=3))
    with pytest.raises(MmltError, match=r'up to frame 4, but .*camera 2\.mp4 ends at frame 2'):
        read(tmp_path, task(5) + '<source>camera 2.mp4</source>', track(0, box(0, 0)))


REFUSALS = {
    'no DOCTYPE': '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + export('&b;'),
    'nest deeper': export('<a>' * 100),
    'longer than the limit': export(task(1), f'<track label="{"a" * 2**25}">'),
    'boxes to fill in': export(task(9_000_000), track(0, box(0, 0)), track(1, box(0, 0))),
    'the last frame': export(task(10**11)),
    'line 3: frame 3 is not in the task': export(task(5, step=2), track(0, box(0, 0), box(3, 0))),
    'has frame 0 twice': export(task(5), track(0, box(0, 0), box(0, 1))),
    'line 2: a box needs numbers': export(task(5), track(0, box(0, 0, xtl='1,5'))),
    'line 2: the width is -1': export(task(5), track(0, box(0, 0, xtl=9))),
    'CVAT for images': export(task(1), '<image id="0"><box label="cart"/></image>'),
}


@pytest.mark.parametrize('message', REFUSALS)
def test_refusals(tmp_path, message):
    with pytest.raises(MmltError, match=message):
        find_sequences(write_file(tmp_path / 'yard.xml', REFUSALS[message]))


@pytest.fixture(params=['video', 'images', 'sequence'])
def source(request, tmp_path):
    home, clip = tmp_path / 'project', blobs.walk(frames=16)
    home.mkdir()
    if request.param == 'video':
        return blobs.write_clip(home / 'gate.mp4', clip)
    if request.param == 'images':
        return blobs.write_images(home / 'gate', clip)
    blobs.write_images(home / 'gate' / 'img1', clip)
    return write_sequence(home / 'gate', [[1, 1, 0, 0, 9, 9]], frameRate=25)


def assert_boxes_are_on_the_walker(out, frames):
    (sequence,) = find_sequences(out)
    assert (sequence.name, sequence.frames, sequence.classes) == ('gate', frames, blobs.CLASSES)
    assert sequence.annotations.frames.tolist() == sequence.training_frames.tolist() == list(frames)
    for frame, found in zip(frames, sequence.annotations.boxes, strict=True):
        np.testing.assert_allclose(found, blobs.walker_box(frame), atol=2)
        drawn = blobs.picture(sequence.size, (0, blobs.walker_box(frame)))
        assert np.abs(sequence.read_frame(frame).astype(int) - drawn).max() < 50


@pytest.mark.parametrize(
    'part, frames', [((), range(16)), (('--split', '0.25:0.75', '--stride', 2), range(4, 12, 2))]
)
def test_an_export_is_a_data_set_before_and_after_correction(source, tmp_path, part, frames):
    out = source.parent / 'labels'
    assert run('track', 'blobs', source, '--out', out, '--video', '--format', 'cvat', 'csv', *part) == 0
    exported = (out / 'gate.xml').read_text()
    write_file(out / 'yard.partial.xml', exported[:900])
    assert_boxes_are_on_the_walker(out, frames)
    assert run_eval(out, out)['combined']['HOTA'] == 100
    source.parent.rename(tmp_path / 'moved')
    assert_boxes_are_on_the_walker(tmp_path / 'moved' / 'labels', frames)
    (tmp_path / 'moved').rename(source.parent)

    # CVAT keeps nothing of mmlt's own, and names its download after the task's number.
    corrected = exported[: exported.index('<mmlt>')] + exported[exported.index('</mmlt>') + 7 :]
    write_file(out / 'gate.xml', corrected)
    assert_boxes_are_on_the_walker(out, frames)
    write_zip(out / 'task_12_annotations.zip', {'annotations.xml': corrected})
    with pytest.raises(MmltError, match='both named gate'):
        find_sequences(out)
    (out / 'gate.xml').unlink()
    assert_boxes_are_on_the_walker(out, frames)

    source.rename(tmp_path / 'gone')
    assert not find_sequences(out)[0].has_images  # The drawn video does not stand in.


def test_an_export_among_the_images_that_it_tracked(tmp_path):
    folder = blobs.write_images(tmp_path / 'gate', blobs.walk(frames=4))
    assert run('track', 'blobs', folder, '--out', folder, '--format', 'cvat') == 0
    assert_boxes_are_on_the_walker(folder, range(4))
