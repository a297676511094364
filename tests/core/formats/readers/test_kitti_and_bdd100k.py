"""Two benchmarks with rules of their own, against TrackEval."""

import contextlib
import io
import json

import numpy as np
import pytest

from mmlt.apis.evaluate import evaluate
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from tests.core.metrics.test_trackeval_parity import COUNTS, OUR_NAMES, RATIOS, random_rows
from tests.mot_files import run_eval, write_file, write_images
from tests.runs import run

IN_SPACE = '-1 -1 -1 -1000 -1000 -1000 -10'


def assert_parity(ours, dataset, truth, results):
    import trackeval

    quiet = dict.fromkeys(('PRINT_RESULTS', 'OUTPUT_SUMMARY', 'OUTPUT_DETAILED', 'PLOT_CURVES'), False)
    places = dict(TRACKERS_FOLDER=str(results.parent), TRACKERS_TO_EVAL=[results.name], TRACKER_SUB_FOLDER='')
    with contextlib.redirect_stdout(io.StringIO()):
        data = getattr(trackeval.datasets, dataset)(dict(GT_FOLDER=str(truth), **places))
        metrics = [trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()]
        scores, _ = trackeval.Evaluator(quiet | {'LOG_ON_ERROR': None}).evaluate([data], metrics)
    assert set(ours['classes']) == set(data.class_list)
    for name, row in ours['classes'].items():
        groups = scores[dataset][results.name]['COMBINED_SEQ'][name]
        theirs = groups['HOTA'] | groups['CLEAR'] | groups['Identity']
        expected = {key: theirs[key] for key in COUNTS.split()}
        if row['boxes']:
            expected |= {key: 100 * np.mean(theirs[key]) for key in RATIOS.split()}
        assert {key: row[OUR_NAMES.get(key, key)] for key in expected} == pytest.approx(expected, abs=1e-6), (
            name
        )


def kitti_row(frame, track, kind, left, top, width, height, truncated=0, occluded=0, score=''):
    box = f'{left} {top} {left + width} {top + height}'
    return (
        f'{frame - 1:.0f} {track:.0f} {kind} {truncated} {occluded} -10 {box} {IN_SPACE} {score}'.strip()
        + '\n'
    )


def write_sequence_map(root, lengths):
    lines = ''.join(f'{name} empty 000000 {length:06}\n' for name, length in lengths.items())
    write_file(root / 'evaluate_tracking.seqmap.training', lines)


@pytest.mark.sample('kitti')
def test_kitti_from_published_detections_to_scores(real_data, tmp_path):
    kitti, tracks, converted = real_data / 'kitti', tmp_path / 'tracks', tmp_path / 'converted'
    assert run('associate', kitti, kitti / 'pointrcnn', '--out', tracks) == 0
    ours = run_eval(kitti, tracks)
    assert ours['classes']['car']['HOTA'] > 50

    lengths = {sequence.name: sequence.length for sequence in find_sequences(kitti)}
    write_sequence_map(tmp_path, lengths)
    (tmp_path / 'label_02').symlink_to(kitti / 'label_02')
    kinds = {1: 'Car', 2: 'Pedestrian', 3: 'Cyclist'}
    for name in lengths:
        rows = np.loadtxt(tracks / f'{name}.txt', delimiter=',')
        lines = (kitti_row(*row[:2], kinds[row[7]], *row[2:6], score=row[6]) for row in rows)
        write_file(converted / f'{name}.txt', ''.join(lines))
    assert_parity(ours, 'Kitti2DBox', tmp_path, converted)
    assert evaluate(kitti, converted)['classes'] == ours['classes']


@pytest.mark.parametrize('jitter', [0, 2])
def test_kitti_rules_on_random_scenes(tmp_path, jitter):
    kinds = 'Car', 'Car', 'Car', 'Van', 'Pedestrian', 'Pedestrian', 'Person', 'Cyclist', 'DontCare'
    names = [f'{seed:04}' for seed in range(10)]
    for name in names:
        random = np.random.default_rng(int(name))
        truth, results = (random_rows(random, 20, 18, 10, jitter) for _ in range(2))
        for row in results[::5]:
            row[5] = random.choice([24, 25, 26])
        lines = (
            kitti_row(frame, -1 if kinds[n % 9] == 'DontCare' else n, kinds[n % 9], *box, *hardness)
            for frame, n, *box in truth
            for hardness in [(random.choice([0, 0, 0, 0.4, 1, 2]), random.integers(4))]
        )
        write_file(tmp_path / 'data' / 'label_02' / f'{name}.txt', ''.join(lines))
        lines = (kitti_row(frame, n, kinds[n % 8], *box, score=0.5) for frame, n, *box in results)
        write_file(tmp_path / 'results' / f'{name}.txt', ''.join(lines))
    write_sequence_map(tmp_path / 'data', dict.fromkeys(names, 20))
    ours = evaluate(tmp_path / 'data', tmp_path / 'results')
    assert_parity(ours, 'Kitti2DBox', tmp_path / 'data', tmp_path / 'results')
    renamed = evaluate(tmp_path / 'data', tmp_path / 'results', class_map={'pedestrian': 'person'})
    assert renamed['classes']['person'] == ours['classes']['pedestrian']
    swap = {'pedestrian': 'car', 'car': 'pedestrian'}
    swapped = evaluate(tmp_path / 'data', tmp_path / 'results', class_map=swap)
    assert swapped['classes']['car'] == ours['classes']['pedestrian']


def test_kitti_trains_on_truncated_objects_and_not_on_dont_care(tmp_path):
    rows = kitti_row(1, 0, 'Car', 0, 0, 9, 9, truncated=2) + kitti_row(1, -1, 'DontCare', 9, 9, 9, 9, -1, -1)
    write_file(tmp_path / 'data_tracking_label_2' / 'training' / 'label_02' / '0000.txt', rows)
    write_images(
        tmp_path / 'data_tracking_image_2' / 'training' / 'image_02' / '0000', ['000000.png', '000001.png']
    )
    (sequence,) = find_sequences(tmp_path / 'data_tracking_label_2')
    assert (sequence.annotations.labels.tolist(), sequence.frames, sequence.fps) == ([0, -1], range(2), 10)
    assert [found.annotations is None for found in find_sequences(tmp_path)] == [False]
    assert len(find_sequences(tmp_path / 'data_tracking_image_2')[0].annotations) == 2


@pytest.mark.parametrize('line', ['0 1 Bus 0 0 0 1 1 9 9', '0 1 Car 0 0 0 1 1 9', 'Car 0 0 0 1 1 9 9 1 1 1'])
def test_kitti_names_the_line_that_it_cannot_read(tmp_path, line):
    good = kitti_row(1, 0, 'Car', 0, 0, 9, 9)
    write_file(tmp_path / 'label_02' / '0000.txt', f'{good}\n{line}\n{good}')
    with pytest.raises(MmltError, match=r'0000.txt, line 3: cannot read'):
        find_sequences(tmp_path)


def bdd_frames(name, rows, kinds, crowds=()):
    """In the first release's spelling, which TrackEval reads."""
    frames = [dict(name=f'{name}-{n + 1:07}.jpg', videoName=name, index=n, labels=[]) for n in range(20)]
    for frame, track, left, top, width, height in rows:
        label = dict(
            id=str(track), category=kinds[track % len(kinds)], attributes=dict(Crowd=track in crowds)
        )
        frames[frame - 1]['labels'].append(
            label | dict(box2d=dict(x1=left, y1=top, x2=left + width, y2=top + height))
        )
    return frames


@pytest.mark.parametrize('jitter', [0, 2])
def test_bdd100k_rules_on_random_scenes(tmp_path, jitter):
    kinds = 'car', 'car', 'pedestrian', 'truck', 'bus'
    data, results, submitted = (tmp_path / name for name in ('data', 'results', 'submitted'))
    for seed in range(6):
        random, name = np.random.default_rng(seed), f'b1c66a42-{seed}f'
        truth, predicted = (random_rows(random, 20, 18, 10, jitter) for _ in range(2))
        frames = bdd_frames(name, truth, (*kinds, 'car', 'rider', 'trailer'), crowds=(3,))
        write_file(data / f'{name}.json', json.dumps(frames))
        frames = bdd_frames(name, predicted, (*kinds, 'bicycle'))
        write_file(results / f'{name}.json', json.dumps(frames))
        only_names = [dict(name=frame['name'], labels=frame['labels']) for frame in frames]
        write_file(submitted / f'{name}.json', json.dumps(dict(frames=only_names)))
    ours = evaluate(data, results)
    assert_parity(ours, 'BDD100K', data, results)

    for path in data.iterdir():
        path.write_text(path.read_text().replace('"index"', '"frameIndex"').replace('Crowd', 'crowd'))
    assert evaluate(data, submitted)['classes'] == ours['classes']


def test_bdd100k_names_a_class_that_it_lacks(tmp_path):
    write_file(tmp_path / 'clip.json', json.dumps(bdd_frames('clip', [[2, 0, 1, 1, 9, 9]], ['forklift'])))
    with pytest.raises(MmltError, match="frame 1: 'forklift' is not a class of BDD100K"):
        find_sequences(tmp_path)
