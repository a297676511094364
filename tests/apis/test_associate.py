import numpy as np
import pytest

from mmlt.apis.demo.scene import write_scene
from mmlt.apis.evaluate import evaluate
from mmlt.cli import main
from mmlt.core.association.offline import refine
from mmlt.core.formats import find_sequences, read_results
from mmlt.core.video import open_source
from tests.blobs import picture, write_clip
from tests.mot_files import write_results

ROW = [1, 0, 0, 40, 100, 0.9]


def associate(data, detections, out, *options):
    return main(['associate', str(data), str(detections), '--out', str(out), *options])


def hota(data, detections, out, *options):
    assert associate(data, detections, out, '--split', 'second-half', *options) == 0
    return evaluate(data, out, 'second-half')['combined']['HOTA']


@pytest.fixture
def bare(tmp_path):
    """A sequence of 9,000,000 frames that has neither images nor annotations."""
    (tmp_path / 'walk').mkdir()
    (tmp_path / 'walk/seqinfo.ini').write_text('[Sequence]\nname=walk\nframeRate=30\nseqLength=9000000\n')
    return tmp_path / 'walk'


def write_detections(folder, frames, score=0.9):
    folder.mkdir()
    (folder / 'walk.txt').write_text(
        ''.join(f'{frame},1,10,20,40,100,{score},-1,-1,-1\n' for frame in frames)
    )
    return folder


def test_jde_scores_as_the_official_tracker(real_data, shared_data, tmp_path):
    published = '--association', 'jde', '--set', 'min_area=100', 'max_aspect=1.6'
    score = hota(real_data / 'mini', shared_data / 'fairmot/outputs.npz', tmp_path, *published)
    assert score == pytest.approx(49.78, abs=0.1)


def test_defaults_on_fairmot_outputs_with_frames(real_data, shared_data, tmp_path):
    data = real_data / 'mini' / 'MOT15'  # MOT17's larger frames would take three times as long.
    assert hota(data, shared_data / 'fairmot/outputs.npz', tmp_path) >= 63.5
    for sequence in find_sequences(data):
        path = tmp_path / f'{sequence.name}.txt'
        refined = refine(read_results(path), sequence.fps)
        write_results(tmp_path / 'offline' / path.name, refined, sequence.classes)
    assert evaluate(data, tmp_path / 'offline', 'second-half')['combined']['HOTA'] >= 66.5


@pytest.mark.parametrize('suffix', ['.txt', '.npz'])
def test_classes_come_through(tmp_path, suffix):
    data = write_scene(tmp_path / 'yard', frames=20, size=(160, 96), classes=('person', 'cart'))
    truth = find_sequences(data)[0].annotations
    path, frames, ones = tmp_path / f'found{suffix}', truth.frames + 1, np.ones(len(truth))
    if suffix == '.npz':
        np.savez(path, **{'yard.detections': np.c_[frames, truth.boxes, ones, truth.labels + 1][::-1]})
    else:
        sizes = truth.boxes[:, 2:] - truth.boxes[:, :2]
        np.savetxt(path, np.c_[frames, -ones, truth.boxes[:, :2], sizes, ones, truth.labels + 1], '%g', ',')
    assert associate(data, path, tmp_path / 'out') == 0
    scores = evaluate(data, tmp_path / 'out')['classes']
    assert min(scores['person']['IDF1'], scores['cart']['IDF1']) > 80


def test_empty_stretches_cost_nothing(bare, tmp_path):
    detections = write_detections(tmp_path / 'found', [1, 2, 8_000_000, 8_000_001])
    assert associate(bare, detections, tmp_path / 'out') == 0
    tracks = read_results(tmp_path / 'out/walk.txt')
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == ([0, 1, 7_999_999, 8_000_000], [1, 1, 2, 2])
    assert (tmp_path / 'out/submission.zip').is_file()


def test_detections_are_never_overwritten(bare, tmp_path, capsys):
    detections = write_detections(tmp_path / 'found', [1, 2])
    before = (detections / 'walk.txt').read_bytes()
    assert associate(bare, detections, detections) == 1
    assert 'no record of writing it' in capsys.readouterr().err
    assert (detections / 'walk.txt').read_bytes() == before


def test_low_scores_get_advice_that_works(bare, tmp_path, capsys):
    detections = write_detections(tmp_path / 'found', [1, 2], score=0.3)
    assert associate(bare, detections, tmp_path / 'out', '--set', 'score_threshold=0.6') == 0
    assert 'scores 0.3,' in capsys.readouterr().err
    assert associate(bare, detections, tmp_path / 'out', '--set', 'score_threshold=0.25') == 0
    assert len(read_results(tmp_path / 'out/walk.txt')) == 2


@pytest.mark.parametrize(
    ('arrays', 'message'),
    [
        ({'other.detections': [ROW]}, 'no array walk.detections'),
        ({'walk.detections': [ROW[:5]]}, 'has shape (1, 5)'),
        ({'walk.detections': [ROW, [0, *ROW[1:]]]}, 'row 2 of walk.detections is not in frames'),
        ({'walk.detections': [[1.7, *ROW[1:]]]}, 'not in frames'),
        ({'walk.detections': [[*ROW[:5], np.nan]]}, 'not finite'),
        ({'walk.detections': [ROW] * 10_001}, 'above the limit'),
        ({'walk.detections': [ROW], 'walk.embeddings': np.eye(2)}, 'Give one a row'),
        ({'walk.detections': [ROW], 'walk.embeddings': [[np.inf]]}, 'embedding that is not finite'),
        ({'walk.detections': np.array([ROW], object)}, 'archive of numbers'),
    ],
)
def test_bad_archives_are_explained(bare, tmp_path, capsys, arrays, message):
    np.savez(tmp_path / 'found.npz', **arrays)
    assert associate(bare, tmp_path / 'found.npz', tmp_path / 'out') == 1
    assert message in capsys.readouterr().err


def test_a_bare_video_gives_appearance_times_and_a_drawing(tmp_path):
    """One object leaves on the left and comes back on the right, which only its colour can tell."""
    images, rows = [], []
    for frame in range(50):
        objects = [(2, (140, 30, 170, 80))]
        objects += [(0, (10, 30, 40, 80))] if frame < 20 else [(0, (280, 30, 310, 80))] if frame >= 30 else []
        images.append(picture((320, 96), *objects))
        rows += [f'{frame + 1},-1,{box[0]},30,30,50,0.9\n' for _, box in objects]
    clip = write_clip(tmp_path / 'clip.mp4', images, fps=10)
    (tmp_path / 'found.txt').write_text(''.join(rows))
    ids = {}
    for appearance in 'auto', 'none':
        out = tmp_path / appearance
        assert (
            associate(clip, tmp_path / 'found.txt', out, '--appearance', appearance, '--video', '--offline')
            == 0
        )
        tracks = read_results(out / 'clip.txt')
        ids[appearance] = set(tracks.ids)
        assert len(list(open_source(out / 'clip.mp4'))) == 50
        assert not (out / 'submission.zip').exists()
    assert (len(ids['auto']), len(ids['none'])) == (2, 3)
