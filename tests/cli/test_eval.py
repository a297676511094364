import subprocess
import sys
import tracemalloc

import pytest

from mmlt.cli import main
from mmlt.core.formats import find_sequences
from tests.mot_files import WALKERS, run_eval, write_file, write_results, write_sequence, write_zip

TWO_CLASSES = [[*row[:7], row[1], 1] for row in WALKERS]
NO_CLASS = [[*row[:6], 1, -1, -1, -1] for row in WALKERS]


@pytest.fixture
def score(tmp_path):
    def run(truth, predicted, *options, **extras):
        data = write_sequence(tmp_path / 'a', truth, **extras)
        return run_eval(data, write_file(tmp_path / 'results' / 'a.txt', predicted).parent, *options)

    return run


def test_official_fairmot_tracks_on_the_second_halves(real_data, shared_data, tmp_path):
    (tmp_path / 'tracks').symlink_to(shared_data / 'fairmot' / 'tracks')
    scores = run_eval(real_data / 'mini', tmp_path / 'tracks', '--split', 'second-half')
    combined = [scores['combined'][key] for key in ('HOTA', 'MOTA', 'IDF1', 'IDSW')]
    assert combined == pytest.approx([49.78, 57.97, 66.21, 85], abs=0.005) and len(scores['sequences']) == 5


def test_world_coordinates_against_themselves(score):
    rows = [[*row[:7], -4.5 * row[0], 7, 0] for row in WALKERS]
    assert score(rows, rows)['combined']['HOTA'] == 100


def test_cvat_export_against_itself_has_a_row_per_class(tmp_path, capsys):
    export = write_zip(tmp_path / 'a.zip', {'gt/gt.txt': TWO_CLASSES, 'gt/labels.txt': 'car\nperson\nbus'})
    scores = run_eval(export, write_file(tmp_path / 'a.txt', TWO_CLASSES))
    assert {name: row['TP'] for name, row in scores['classes'].items()} == {'car': 3, 'person': 3, 'bus': 0}
    assert scores['combined']['HOTA'] == 100
    table = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines() if line)
    assert [table[name] for name in ('a', 'person', 'bus', 'combined')] == ['100.00', '100.00', '-', '100.00']


def test_tracker_of_one_class_on_data_of_two(score):
    scores = score(TWO_CLASSES, NO_CLASS[3:], '--classes', 'person', labels=['car', 'person'])
    assert list(scores['classes']) == ['person'] and scores['combined']['HOTA'] == 100


@pytest.mark.parametrize(
    ('name', 'options', 'protocol', 'false_positives'),
    [('MOT17-02', [], 'mot17', 1), ('MOT20-01', [], 'mot20', 0), ('x', ['--dialect', 'mot20'], 'mot20', 0)],
)
def test_distractors_in_a_renamed_folder(score, capsys, name, options, protocol, false_positives):
    others = [[1, category, 100 * category, 0, 30, 60, 0, category, 1] for category in (6, 7)]
    scores = score(WALKERS + others, [row[:6] for row in WALKERS + others], *options, name=name)
    assert scores['combined']['FP'] == false_positives
    assert f'Protocol: {protocol}' in capsys.readouterr().out


def test_results_from_frame_0(score):
    predicted = [[frame - 1, *rest] for frame, *rest in NO_CLASS]
    assert score(WALKERS, predicted, '--input-frame-offset', '1')['combined']['HOTA'] == 100


def test_without_a_length_later_rows_are_false_positives(score, caplog):
    assert score(WALKERS, [*NO_CLASS, [9, *NO_CLASS[0][1:]]])['combined']['FP'] == 1
    assert 'after frame 3' in caplog.text


def test_test_split_is_left_out_and_any_mot17_name_is_taken(tmp_path):
    write_sequence(tmp_path / 'MOT17' / 'train' / 'MOT17-02-SDP')
    write_sequence(tmp_path / 'MOT17' / 'test' / 'MOT17-01-SDP', None, seqLength=3)
    results = write_file(tmp_path / 'results' / 'MOT17-02-FRCNN.txt', NO_CLASS).parent
    assert list(run_eval(tmp_path / 'MOT17', results)['sequences']) == ['MOT17-02-SDP']


def test_huge_ids_and_frames_allocate_nothing_in_proportion(score):
    rows = [[frame, 2_000_000_000, 0, 0, 5, 5] for frame in (1, 9_999_999)]
    score(WALKERS, WALKERS)  # Imports are not what is measured.
    tracemalloc.start()
    scores = score(rows, rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert scores['combined']['HOTA'] == 100 and peak < 2**22


@pytest.mark.parametrize(
    ('truth', 'predicted', 'options', 'message'),
    [
        (TWO_CLASSES, None, [], 'a.txt does not exist'),
        (None, TWO_CLASSES, [], 'no ground truth'),
        ([], [], [], 'no box to score'),
        (TWO_CLASSES, [[4, 1, 0, 0, 5, 5]], [], 'a.txt, line 1: frame 4 is outside'),
        (TWO_CLASSES, [[0, 1, 0, 0, 5, 5]], [], '--input-frame-offset 1'),
        (TWO_CLASSES, TWO_CLASSES[:1] * 2, [], 'a.txt, line 2: id 1 is in this frame twice'),
        (TWO_CLASSES, NO_CLASS, [], '--classes NAME'),
        (TWO_CLASSES, TWO_CLASSES, ['--classes', 'cat'], 'Choose from car, person'),
        (TWO_CLASSES, TWO_CLASSES[:1], ['--split', 'second-half'], 'as in the full sequence'),
        ([[1, -1, 0, 0, 5, 5, 1, 1, 1]] * 2, TWO_CLASSES, [], 'gt.txt, line 1: id -1 means no track'),
    ],
)
def test_errors_instead_of_a_table(tmp_path, capsys, truth, predicted, options, message):
    write_sequence(tmp_path / 'a', truth, ['car', 'person'], seqLength=3)
    if predicted is not None:
        write_file(tmp_path / 'a.txt', predicted)
    assert main(['eval', str(tmp_path), str(tmp_path), *options]) == 1
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_nothing_slow_is_imported(tmp_path):
    files = write_sequence(tmp_path / 'a'), write_file(tmp_path / 'a.txt', NO_CLASS)
    command = [sys.executable, '-X', 'importtime', '-m', 'mmlt', 'eval', *files]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert 'numpy' in imported and not imported & {'torch', 'mmengine', 'numba', 'cv2', 'scipy.optimize'}


def half_tracked(tmp_path):
    """One person in 40 frames, and perfect rows for the second half."""
    rows = [[frame, 1, frame, 0, 30, 60] for frame in range(1, 41)]
    return write_sequence(tmp_path / 'a', rows, seqLength=40), rows[20:]


def test_a_recorded_half_is_scored_as_that_half(tmp_path):
    data, rows = half_tracked(tmp_path)
    detections = write_file(tmp_path / 'detections.txt', [[frame, -1, *box, 0.9] for frame, _, *box in rows])
    options = '--split', 'second-half', '--out', tmp_path / 'results'
    assert main(['associate', *map(str, (data, detections, *options))]) == 0
    scores = run_eval(data, tmp_path / 'results')
    assert scores == run_eval(data, tmp_path / 'results', '--split', 'second-half')
    assert scores['combined']['boxes'] == 20


@pytest.mark.parametrize('command', [['eval'], ['review', '--out', 'out']])
@pytest.mark.parametrize(('shift', 'remedy'), [(0, '--split second-half'), (20, '--input-frame-offset')])
def test_a_half_from_another_tracker_is_named(tmp_path, monkeypatch, capsys, command, shift, remedy):
    monkeypatch.chdir(tmp_path)
    data, rows = half_tracked(tmp_path)
    results = write_file(tmp_path / 'a.txt', [[frame - shift, *rest] for frame, *rest in rows])
    arguments = [*command, str(data), str(results)]
    assert main(arguments) == 1 and remedy in capsys.readouterr().err
    offset = ['--input-frame-offset', 'split'] if shift else []
    assert main([*arguments, '--split', 'second-half', *offset]) == 0 and '100.00' in capsys.readouterr().out


def test_class_names_can_be_mapped(tmp_path, capsys):
    data = write_sequence(tmp_path / 'a', TWO_CLASSES, ['car', 'pedestrian'])
    results = tmp_path / 'results' / 'a.txt'
    write_results(results, find_sequences(data)[0].annotations, ['car', 'person'])
    assert main(['eval', str(data), str(results)]) == 1
    message = capsys.readouterr().err
    assert 'car, person' in message and 'car, pedestrian' in message
    assert run_eval(data, results, '--class-map', 'person=pedestrian')['combined']['HOTA'] == 100


def test_unconfirmed_boxes_are_left_out(score, caplog):
    scores = score(WALKERS, [[frame, -1 if frame == 1 else id_, *rest] for frame, id_, *rest in NO_CLASS])
    assert [scores['combined'][key] for key in ('FN', 'FP')] == [2, 0] and '2 rows' in caplog.text


def test_trackevals_folder_is_found_and_ignored_copies_are_named(tmp_path, caplog):
    data = write_sequence(tmp_path / 'MOT17-02-SDP')
    for detector, rows in ('SDP', NO_CLASS), ('DPM', []):
        write_file(tmp_path / 'tracker' / 'data' / f'MOT17-02-{detector}.txt', rows)
    assert run_eval(data, tmp_path / 'tracker')['combined']['HOTA'] == 100
    assert 'MOT17-02-DPM.txt' in caplog.text
