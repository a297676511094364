"""The defaults on real detections."""

import numpy as np
import pytest

from benchmarks.identity import ours
from benchmarks.identity_sets import Sets, hota
from mmlt.core.association import build_associator


@pytest.fixture(scope='module')
def sets(real_data, shared_data):
    return Sets(real_data, shared_data)


@pytest.mark.parametrize(
    ('read', 'online', 'offline'),
    [
        pytest.param(lambda sets: sets.mot17, 70.5, 72, id='MOT17'),
        pytest.param(lambda sets: sets.thinned(5, [0]), 69.5, 70.5, id='every 5th'),
        pytest.param(lambda sets: sets.thinned(15, [0, 5, 10]), 64.5, 65.7, id='every 15th'),
        pytest.param(lambda sets: sets.boxes_only('dance'), 55, 55.5, id='dance'),
        pytest.param(lambda sets: sets.boxes_only('cars'), 72, 72.9, id='cars'),
        pytest.param(lambda sets: sets.mini('detr', 'second-half', 'MOT15'), 67.5, 69, id='DETR'),
    ],
)
def test_hota_holds(sets, read, online, offline):
    assert (np.subtract(ours(read(sets)), (online, offline)) > 0).all()


@pytest.mark.parametrize(
    'rescale', [lambda p: 100 * p, lambda p: 0.4 * p, lambda p: p**0.05, lambda p: 4.5 * p - 0.5]
)
def test_the_scale_of_real_scores_hardly_matters(sets, rescale):
    sequences = sets.thinned(2, [0])
    for found in sequences:
        found.detections.scores[:] = rescale(found.detections.scores)
    tracks = [found.replay(build_associator({}, found.sequence.fps)) for found in sequences]
    assert hota(sequences, tracks) > 67
