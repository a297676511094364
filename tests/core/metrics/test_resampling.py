from dataclasses import replace

import numpy as np
import pytest

from benchmarks import scoring
from mmlt.core.formats import find_sequences, read_results
from mmlt.core.metrics import count_sequence, report
from mmlt.core.metrics.counts import GROUPS
from mmlt.core.metrics.resampling import interval, resample
from tests.mot_files import write_file, write_sequence


def count(folder, change=lambda table: table, head_threshold=30):
    return {
        s.name: count_sequence(
            s, change(read_results(folder / 'results' / f'{s.name}.txt', s)), head_threshold, by_identity=True
        )
        for s in find_sequences(folder / 'data')
    }


@pytest.fixture(scope='module')
def crowds(tmp_path_factory):
    folder = tmp_path_factory.mktemp('crowds')
    for name, boxes in ('a', 60), ('b', 90):
        scoring.write_sequence(folder / 'data', folder / 'results', name, 80, boxes, scored=0.8)
    return folder


@pytest.mark.parametrize('group', GROUPS)
def test_the_identities_add_up_to_the_whole(crowds, group):
    sums = sum(count(crowds).values()).group(group)
    for key in sums.sums.keys() - {'LocA'}:
        assert sum(part.sums[key].sum(axis=0) for part in sums.identities) == pytest.approx(sums.sums[key])


@pytest.mark.parametrize('over', ['identities', 'sequences'])
def test_other_ids_for_the_same_tracks_make_no_difference(crowds, over):
    renamed = count(crowds, lambda table: replace(table, ids=1000 - table.ids))
    fp = resample([count(crowds), renamed], over)['FP']
    assert fp[0].std() > 0 and interval(fp[1] - fp[0]) == (0, 0)


def test_two_sequences_give_each_alone_or_both(crowds):
    counts = count(crowds)
    scores = report(counts)
    expected = [row['HOTA'] for row in (*scores['sequences'].values(), scores['combined'])]
    drawn = np.unique(resample([counts], 'sequences')['HOTA'].round(9))
    assert drawn == pytest.approx(sorted(expected))
    assert np.isnan(resample([{'a': counts['a']}], 'sequences')['HOTA']).all()


def test_recall_over_identities_has_the_binomial_interval(tmp_path):
    truth = [[frame, id_, 20 * id_, 0, 10, 10] for frame in (1, 2, 3) for id_ in range(1, 401)]
    write_sequence(tmp_path / 'data' / 'a', truth)
    write_file(tmp_path / 'results' / 'a.txt', [row for row in truth if row[1] % 2])
    margin = 100 * 1.96 * (0.25 / 400) ** 0.5
    assert interval(resample([count(tmp_path)])['recall'][0]) == pytest.approx(
        [50 - margin, 50 + margin], abs=0.5
    )
    assert np.isnan(resample([count(tmp_path)], group='head')['recall']).all()
