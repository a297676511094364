import cv2
import numpy as np
import pytest

from mmlt.apis.draw import draw, marks
from mmlt.cli import main
from mmlt.core.structures import BoxTable
from mmlt.core.video import VideoWriter, open_source
from tests.mot_files import write_file, write_results, write_sequence

SIZE = 320, 160


def walk(id_, left, frames):
    return [[frame, id_, left, 50, 40, 60] for frame in frames]


TRUTH = walk(1, 20, range(1, 13)) + walk(2, 130, range(1, 13))
# Identity 1 switches in frame 5, identity 2 is missed in frames 7 and 8, and frame 2 has a false box.
RESULTS = walk(1, 20, range(1, 5)) + walk(3, 20, range(5, 13)) + walk(2, 130, [*range(1, 7), *range(9, 13)])
RESULTS += walk(4, 240, [2])


def write_video(path, frames=12):
    with VideoWriter(path, 4) as video:
        for _ in range(frames):
            video.write(np.zeros((SIZE[1], SIZE[0], 3), np.uint8))
    return path


def frames_of(path):
    with open_source(path) as source:
        return [image.copy() for image in source]


def kind_at(image, left):
    """The kind of error, or ``track``, whose colour the caption under or over the box at ``left`` has."""
    for rows in slice(112, 120), slice(40, 48):
        patch = image[rows, left : left + 6].reshape(-1, 3).astype(int)
        if len(bright := patch[patch.sum(axis=1) > 300]):
            colour = np.median(bright, axis=0)
            known = marks._COLOURS | {'track': marks.TRACK_COLOUR}
            return min(known, key=lambda kind: np.abs(colour - known[kind]).sum())
    return None


@pytest.fixture
def clip(tmp_path):
    write_video(tmp_path / 'clip.mp4')
    write_sequence(tmp_path / 'clip', TRUTH, seqLength=12, frameRate=4)
    return tmp_path / 'clip', write_file(tmp_path / 'results' / 'clip.txt', RESULTS).parent


def test_errors_are_marked_in_their_frames(clip, tmp_path):
    (video,) = draw(*clip, tmp_path / 'out')
    images = frames_of(video)
    assert [kind_at(image, 20) for image in images] == ['track'] * 4 + ['switch'] * 4 + ['track'] * 4
    assert [kind_at(image, 130) for image in images] == ['track'] * 6 + ['miss'] * 2 + ['track'] * 4
    assert [kind_at(image, 240) for image in images] == [None, 'false'] + [None] * 10


def test_a_few_frames_show_the_errors_of_the_whole(clip, tmp_path):
    options = '--out', tmp_path / 'out', '--frames', '5:7'
    assert main(['draw', *map(str, (*clip, *options))]) == 0
    assert [kind_at(image, 20) for image in frames_of(tmp_path / 'out' / 'clip.mp4')] == ['switch'] * 3
    assert main(['draw', *map(str, (*clip, *options)), '--no-errors']) == 0
    assert kind_at(frames_of(tmp_path / 'out' / 'clip.mp4')[2], 130) is None


def test_a_bare_video_beside_its_results_is_left_as_it_is(tmp_path):
    source, results = write_video(tmp_path / 'street.mp4'), write_file(tmp_path / 'any name.txt', RESULTS)
    before = source.read_bytes()
    for _ in range(2):
        assert draw(source, results, tmp_path) == [tmp_path / 'street.tracked.mp4']
    assert source.read_bytes() == before
    images = frames_of(tmp_path / 'street.tracked.mp4')
    assert [kind_at(image, 240) is not None for image in images] == [False, True] + [False] * 10


def test_a_folder_of_videos_and_one_of_images(tmp_path):
    for name, rows in ('a', RESULTS), ('b', []), ('stills', RESULTS[:2]):
        write_file(tmp_path / 'results' / f'{name}.txt', rows)
    (tmp_path / 'stills').mkdir()
    for number, name in enumerate('ab', 1):
        write_video(tmp_path / 'videos' / f'{name}.mp4')
        cv2.imwrite(str(tmp_path / 'stills' / f'{number}.png'), np.zeros((SIZE[1], SIZE[0], 3), np.uint8))
    videos = [
        v
        for name in ('videos', 'stills')
        for v in draw(tmp_path / name, tmp_path / 'results', tmp_path / 'out')
    ]
    drawn = {
        video.stem: sum(kind_at(image, 20) is not None for image in frames_of(video)) for video in videos
    }
    assert drawn == {'a': 12, 'b': 0, 'stills': 2}


def test_class_names_come_from_the_results_in_any_script(tmp_path):
    source, captions = write_video(tmp_path / 'street.mp4', frames=1), []
    table = BoxTable(np.array([0]), np.array([1]), np.array([[20.0, 50, 60, 110]]), np.ones(1), np.array([0]))
    for name in '歩行', '車両':
        write_results(tmp_path / name / 'street.txt', table, [name, 'other'])
        captions.append(
            frames_of(draw(source, tmp_path / name, tmp_path / name)[0])[0][30:50, 20:60].astype(int)
        )
    assert np.abs(captions[0] - captions[1]).max() > 60


@pytest.mark.parametrize(
    ('source', 'message'), [('labels', 'has no images'), ('absent.mp4', 'does not exist'), ('0', 'recording')]
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, monkeypatch, capsys, source, message):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / 'labels', TRUTH)
    write_file(tmp_path / 'results.txt', RESULTS)
    assert main(['draw', source, 'results.txt', '--out', 'out']) == 1
    assert message in capsys.readouterr().err and not (tmp_path / 'out').exists()
