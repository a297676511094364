import json

import cv2
import pytest

from mmlt.cli import main
from tests.mot_files import write_images, write_sequence


def stats_of(data, tmp_path, *options):
    assert main(['stats', str(data), '--json', str(tmp_path / 'stats.json'), *map(str, options)]) == 0
    return json.loads((tmp_path / 'stats.json').read_text())


def test_mot17s_first_halves(real_data, tmp_path, capsys):
    stats = stats_of(
        real_data / 'labels/MOT17', tmp_path, '--split', 'first-half', '--plot', tmp_path / 'a.png'
    )
    rows = [stats['sequences'][f'MOT17-{number}-SDP'] for number in ('02', '04', '09', '11')]
    assert [(row['tail_identities'], row['identities']) for row in rows[:3]] == [(6, 45), (13, 62), (1, 17)]
    assert [row['sva_boxes_unfiltered'] for row in rows] == [313, 796, 19, 0]
    assert stats['group_sizes'] == [235, 79, 45] and stats['group_sizes_after_sva'] == [233, 81, 45]
    assert '235 / 79 / 45' in capsys.readouterr().out
    assert cv2.imread(str(tmp_path / 'a.png')).std() > 10


def test_labels_alone_are_enough(tmp_path, capsys):
    rows = [
        [f, i, 50 * i, 5, 10, 20, 1, 1, 1]
        for i, length in enumerate([2, 4, 10], 1)
        for f in range(1, length + 1)
    ]
    stats = stats_of(
        write_sequence(tmp_path / '007', rows), tmp_path, '--tail-threshold', 'auto', '--groups', 5
    )
    expected = dict(
        camera='unknown', tail_threshold=5, tail_identities=1, sva_boxes=1, track_lengths=[10, 4, 2]
    )
    assert expected.items() <= stats['sequences']['007'].items()
    assert stats['group_sizes'] == [0, 1, 1, 0, 1]
    assert '\n007 ' in capsys.readouterr().out


@pytest.mark.parametrize('option, named', [('--groups', 'groups'), ('--tail-threshold', 'tail_threshold')])
def test_zero_is_refused(tmp_path, capsys, option, named):
    assert main(['stats', str(write_sequence(tmp_path / 'yard')), option, '0']) == 1
    assert named in capsys.readouterr().err


def test_frames_without_ground_truth_are_an_error(tmp_path, capsys):
    write_images(tmp_path / 'yard' / 'img1', ['000001.jpg'])
    assert main(['stats', str(tmp_path / 'yard')]) == 1
    assert 'no ground truth' in capsys.readouterr().err


def test_a_plots_unknown_format_is_refused_before_any_work(tmp_path, capsys):
    assert main(['stats', str(write_sequence(tmp_path / 'a')), '--plot', str(tmp_path / 'x.foo')]) == 1
    printed = capsys.readouterr()
    assert 'cannot be saved as foo' in printed.err and not printed.out
