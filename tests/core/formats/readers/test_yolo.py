import pytest

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from tests.blobs import walk, write_clip
from tests.mot_files import write_file, write_images, write_zip

BOX = '0.5 0.25 0.25 0.5'  # From (12, 0) to (20, 12) in an image of 32x24.


def write_labels(root, files, folder='labels', images=True):
    for stem, text in files.items():
        write_file(root / folder / f'{stem}.txt', text)
    if images:
        write_images(root / 'images', [f'{stem}.jpg' for stem in files])
    return root


@pytest.mark.parametrize(
    'rows, ids',
    [
        ([f'1 {BOX} 7', f'1 {BOX} 7', f'1 {BOX}'], [7, 7, -1]),
        ([f'1 {BOX} 0.9 7', f'1 {BOX} 0.8 7', f'1 {BOX} 0.7'], [7, 7, -1]),
        ([f'1 7 {BOX}', f'1.0 7.0 {BOX}', f'1\t-1  {BOX} '], [7, 7, -1]),
        ([f'1 {BOX} 0.9'] * 3, [-1] * 3),
        ([f'1 {BOX}'] * 3, [-1] * 3),
    ],
)
def test_the_columns_are_told_apart(tmp_path, rows, ids):
    (sequence,) = find_sequences(write_labels(tmp_path, dict(enumerate(rows, 1))))
    table = sequence.annotations
    assert (table.ids.tolist(), table.boxes.tolist()) == (ids, [[12, 0, 20, 12]] * 3)
    assert (sequence.classes, table.labels.tolist()) == (('0', '1'), [1] * 3)
    assert bool(sequence.unscorable)


@pytest.mark.parametrize(
    'name, text',
    [
        ('data.yaml', 'names: [no, 007]'),
        ('data.yaml', 'names:\n  1: 007\n  0: no'),
        ('labels/classes.txt', 'no\n007'),
    ],
)
def test_class_names(tmp_path, name, text):
    write_file(tmp_path / name, text)
    assert find_sequences(write_labels(tmp_path, {1: f'1 {BOX} 7'}))[0].classes == ('no', '007')


def test_one_folder_holds_several_videos_with_empty_frames(tmp_path):
    write_labels(tmp_path, dict.fromkeys(['gate_1', 'gate_3', 'yard_1', 'yard_2'], f'0 {BOX} 1'))
    write_images(tmp_path / 'images', ['gate_2.jpg'])
    found = {
        s.name: (s.annotations.frames.tolist(), s.training_frames.tolist()) for s in find_sequences(tmp_path)
    }
    assert found == {'gate': ([0, 2], [0, 1, 2]), 'yard': ([0, 1], [0, 1])}


def test_unrelated_images_have_their_own_sizes(tmp_path):
    write_labels(tmp_path, {'a': f'0 1 {BOX}', 'b': f'0 2 {BOX}'}, 'labels_with_ids')
    write_images(tmp_path / 'images', ['b.jpg'], size=(64, 48))
    (sequence,) = find_sequences(tmp_path)
    assert sequence.stills and sequence.annotations.boxes.tolist() == [[12, 0, 20, 12], [24, 0, 40, 24]]


def test_labels_beside_their_video(tmp_path):
    write_labels(tmp_path, {f'gate_{n}': f'0 {BOX} 1' for n in (1, 2, 4)}, images=False)
    write_clip(tmp_path / 'gate.mp4', walk(frames=12))
    with pytest.raises(MmltError, match=r'ends at frame 4, but .* has 12 frames'):
        find_sequences(tmp_path)
    assert find_sequences(tmp_path, frame_step=1)[0].annotations.frames.tolist() == [0, 1, 3]
    (sequence,) = find_sequences(tmp_path, frame_step=3)
    assert (sequence.frames, sequence.annotations.frames.tolist()) == (range(2, 12, 3), [2, 5, 11])


def test_cvats_zips_are_named_after_themselves_and_find_their_videos(tmp_path):
    for name in 'gate', 'yard':
        write_zip(
            tmp_path / f'{name}.zip', {f'labels/train/frame_{n:06}.txt': f'0 {BOX} 1' for n in (1, 3, 7)}
        )
        write_clip(tmp_path / f'{name}.mp4', walk(frames=20))
    gate, yard = find_sequences(tmp_path)
    assert (gate.name, yard.name, yard.footage.video.name) == ('gate', 'yard', 'yard.mp4')
    assert (gate.frames, gate.annotations.frames.tolist()) == (range(1, 8, 2), [1, 3, 7])


def test_subsets_have_their_own_names(tmp_path):
    for subset in 'train', 'val':
        write_labels(tmp_path / 'shop' / subset, {1: f'0 {BOX} 1'})
    assert [sequence.name for sequence in find_sequences(tmp_path)] == ['shop-train', 'shop-val']


def test_the_drawn_video_of_a_run_is_not_taken_for_the_original(tmp_path):
    run = write_labels(tmp_path / 'runs' / 'detect' / 'track', {'gate_1': f'0 {BOX} 1'}, images=False)
    write_clip(run / 'gate.mp4', walk(frames=1))
    with pytest.raises(MmltError, match=r'beside the original gate\.mp4'):
        find_sequences(run)


@pytest.mark.parametrize(
    'files, message',
    [
        ({1: '0 1 0.5 0.1 0.1 1'}, 'second value of a row or the last'),
        ({1: '0 16 12 8 8 0.9 1'}, 'look like pixels'),
        ({1: f'0 {BOX} 1', 2: f'\n0 {BOX} {BOX}'}, r'2.txt, line 2: 9 values are no box'),
        ({1: f'0 {BOX} 0.2 0.3'}, 'id 0.3 is not a whole number'),
        ({1: f'0 {BOX} 1\n0 0,5 0,5 0,1 0,1 2'}, r'1.txt, line 2: cannot read'),
        ({1: f'0 {BOX} 1\n0 {BOX} 1'}, 'line 2: id 1 is in this frame twice'),
        ({'a1': f'0 {BOX} 1', 'b1': f'0 {BOX} 1'}, 'do not say in which video'),
        ({1: f'class x y w h id\n0 {BOX} 1'}, 'line 1: cannot read'),
        ({1: f'99999 {BOX} 1'}, 'past the limit'),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(tmp_path, files, message):
    with pytest.raises(MmltError, match=message):
        find_sequences(write_labels(tmp_path, files))
