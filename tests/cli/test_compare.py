"""``mmlt eval`` with several results, a choice of sequences, and its outputs."""

import csv
import json

import pytest

from benchmarks import scoring
from mmlt.apis.evaluate import compare, evaluate
from mmlt.apis.scoring import name_results
from mmlt.cli import main
from tests.mot_files import WALKERS, write_file, write_sequence

NAMES = '<b>x', '=1+1', 'a_b&c'


@pytest.fixture(scope='module')
def runs(tmp_path_factory):
    """``data``, the results ``good``, and the same results without every third id as ``poor``."""
    folder = tmp_path_factory.mktemp('runs')
    for boxes, name in enumerate(NAMES, 30):
        scoring.write_sequence(folder / 'data', folder / 'good', name, 130, boxes, scored=1)
        lines = (folder / 'good' / f'{name}.txt').read_text().splitlines(keepends=True)
        write_file(folder / 'poor' / f'{name}.txt', ''.join(x for x in lines if int(x.split(',')[1]) % 3))
    return folder / 'data', folder / 'good', folder / 'poor'


def printed(capsys, *arguments):
    assert main(['eval', *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize('over', ['identities', 'sequences'])
def test_each_result_scores_as_alone_and_a_real_loss_is_clear_of_zero(runs, over):
    data, good, poor = runs
    compared = compare(data, [good, poor, good], resample=over)
    assert list(compared['results']) == ['good', 'poor', 'good (3)']
    assert compared['results']['poor'] == evaluate(data, poor)
    loss = compared['differences']['poor']['combined']['HOTA']
    assert (
        loss['difference']
        == evaluate(data, poor)['combined']['HOTA'] - evaluate(data, good)['combined']['HOTA']
    )
    assert loss['low'] < loss['difference'] < loss['high'] < 0
    assert compared['differences']['good (3)']['tail']['IDF1'] == {'difference': 0, 'low': 0, 'high': 0}


def test_text_csv_and_json_agree(runs, capsys, tmp_path):
    text = printed(capsys, *runs, '--json', tmp_path / 'scores.json')
    stored = json.loads((tmp_path / 'scores.json').read_text())['differences']['poor']['combined']['HOTA']
    assert f'{stored["difference"]:+.2f}' in text and f'[{stored["low"]:+.1f}, {stored["high"]:+.1f}]' in text
    rows = list(csv.DictReader(printed(capsys, *runs, '--format', 'csv').splitlines()))
    (row,) = (r for r in rows if (r['result'], r['name'], r['metric']) == ('poor', 'combined', 'HOTA'))
    assert {key: float(row[key]) for key in stored} == pytest.approx(stored, abs=1e-4)
    assert {r['name'] for r in rows if r['scope'] == 'sequence'} == {'<b>x', "'=1+1", 'a_b&c'}


@pytest.mark.parametrize('count', [1, 2])
@pytest.mark.parametrize(
    ('style', 'escaped'),
    [('latex', [r'\textless{}b\textgreater{}x', r'a\_b\&c']), ('markdown', [r'\<b\>x', r'a\_b\&c'])],
)
def test_names_stay_text(runs, capsys, count, style, escaped):
    table = printed(capsys, *runs[: count + 1], '--format', style, '--names', *('a_b&c', '<b>x')[:count])
    assert all(name in table for name in escaped) and '<b>' not in table and 'a_b' not in table


def test_one_sequence_has_no_interval_over_sequences(runs, capsys):
    text = printed(capsys, *runs, '--sequences', 'a_b&c', '--resample', 'sequences')
    assert next(line for line in text.splitlines() if '95%' in line).split()[2:] == ['-'] * 6


def test_results_are_named_by_what_sets_their_paths_apart():
    paths = ['runs/sort/data', 'runs/ours/data', 'x/a/tracks', 'x/b/tracks', 'official.txt']
    assert list(name_results(paths)) == ['sort', 'ours', 'a/tracks', 'b/tracks', 'official']


@pytest.mark.parametrize(
    'seqmap',
    [
        'name\nMOT17-02-DPM\nMOT17-02-SDP\nmy clip\n',
        '\ufeffName\r\n"my clip"\r\n\r\nMOT17-02-FRCNN,\r\n',
        '# validation\nMOT17-02-SDP empty 000000 000003\nmy clip',
    ],
)
def test_a_seqmap_chooses_the_sequences(tmp_path, seqmap):
    for name in 'MOT17-02-SDP', 'my clip':
        write_sequence(tmp_path / 'data' / name)
        write_file(tmp_path / 'results' / f'{name}.txt', WALKERS)
    write_sequence(tmp_path / 'data' / 'untracked')
    scores = evaluate(
        tmp_path / 'data', tmp_path / 'results', seqmap=write_file(tmp_path / 'val.txt', seqmap)
    )
    assert list(scores['sequences']) == ['MOT17-02-SDP', 'my clip']


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (['--sequences', 'b'], "no sequence 'b'. Choose from <b>x, =1+1, a_b&c."),
        (['--seqmap', 'wrong.txt'], "wrong.txt, line 3: The data has no sequence 'b'"),
        (['--seqmap', 'empty.txt'], 'empty.txt lists no sequence'),
        (['--seqmap', 'absent.txt'], 'absent.txt does not exist'),
        (['--names', 'one'], 'each of the 2 results'),
    ],
)
def test_mistakes_are_named(runs, capsys, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / 'wrong.txt', 'name\n=1+1\nb\n')
    write_file(tmp_path / 'empty.txt', 'name\n')
    assert main(['eval', *map(str, runs), *options]) == 1
    assert message in capsys.readouterr().err


def test_outputs_replace_only_their_own_earlier_versions(tmp_path, capsys):
    data, results = write_sequence(tmp_path / 'a'), write_file(tmp_path / 'r' / 'a.txt', WALKERS[1:])
    page = write_file(tmp_path / 'site' / 'index.html', 'My home page')
    before = {path: path.read_bytes() for path in (data / 'gt' / 'gt.txt', results, page)}
    for path in before:
        assert main(['eval', str(data), str(results), '--json', str(path)]) == 1
    assert main(['review', str(data), str(results), '--out', str(page.parent)]) == 1
    assert before == {path: path.read_bytes() for path in before} and list(page.parent.iterdir()) == [page]

    for rows, missed in (WALKERS[1:], 1), (WALKERS, 0):
        printed(capsys, data, write_file(results, rows), '--json', tmp_path / 'scores.json')
        assert json.loads((tmp_path / 'scores.json').read_text())['combined']['FN'] == missed
        assert main(['review', str(data), str(results), '--out', str(tmp_path / 'review')]) == 0
        assert len((tmp_path / 'review' / 'events.csv').read_text().splitlines()) == 1 + missed


def test_the_table_says_why_the_head_can_have_more_switches_than_the_total(tmp_path, capsys):
    """A short track lies between the long one's id and a rival id, and takes the first from the head."""
    truth = [[frame, 1, 0, 0, 20, 20] for frame in range(1, 6)] + [[3, 2, 3, 0, 20, 20]]
    predicted = [[frame, 1, 2, 0, 20, 20] for frame in range(1, 6)] + [[3, 2, -1, 0, 20, 20]]
    files = write_sequence(tmp_path / 'a', truth), write_file(tmp_path / 'a.txt', predicted)
    scores = evaluate(*files, head_threshold=2)
    assert (scores['head']['IDSW'], scores['combined']['IDSW']) == (2, 0)
    assert 'need not add up' in printed(capsys, *files, '--head-threshold', 2)
    assert 'need not add up' not in printed(capsys, *files, '--head-threshold', 0)
