import numpy as np
import pytest

from mmlt.apis.anchors import box_sizes, fit_anchors
from mmlt.cli import main
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences


def test_clusters_are_recovered():
    true = np.array([[10, 30], [40, 40], [200, 100]])
    sizes = np.repeat(true, [500, 300, 200], axis=0) * np.random.default_rng(0).lognormal(0, 0.03, (1000, 2))
    anchors = fit_anchors(sizes, 3)
    assert anchors.sizes == pytest.approx(true, rel=0.01)
    assert anchors.scales == pytest.approx(np.sqrt(true.prod(1)), rel=0.01)
    assert anchors.shares.tolist() == [0.5, 0.3, 0.2]
    assert anchors.aspect == pytest.approx(3**0.5 * 0.5**0.2, rel=0.01)


def test_mot17_gives_the_published_shape_and_finest_scales(real_data):
    anchors = fit_anchors(box_sizes(find_sequences(real_data / 'labels' / 'MOT17')), 5)
    assert anchors.aspect == pytest.approx(2.9, abs=0.1)
    assert anchors.scales[:2] == pytest.approx([38, 86], rel=0.1)


def test_sizes_follow_the_letterbox(scene):
    sequences = find_sequences(scene)
    assert box_sizes(sequences, (320, 320)) == pytest.approx(2 * box_sizes(sequences))


@pytest.mark.parametrize(
    ('sizes', 'count', 'message'),
    [
        (np.ones((9, 2)), 2, '1 different'),
        (np.empty((0, 2)), 1, '0 different'),
        (np.ones((9, 2)), 0, '1 to 64'),
    ],
)
def test_impossible_requests(sizes, count, message):
    with pytest.raises(MmltError, match=message):
        fit_anchors(sizes, count)


def test_the_command_prints_config_lines(scene, capsys):
    assert main(['anchors', str(scene), '--count', '6', '--input-size', '320', '192']) == 0
    lines = capsys.readouterr().out.splitlines()[-2:]
    ctracker, cstrack = (eval(line.partition(' = ')[2])['head'] for line in lines)
    assert np.sqrt(np.prod(cstrack['anchors'], axis=2)).ravel() == pytest.approx(ctracker['scales'], abs=0.1)
    assert np.shape(cstrack['anchors']) == (3, 2, 2)
