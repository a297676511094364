import logging
from dataclasses import replace

import numpy as np
import pytest

from mmlt.apis.demo.scene import write_scene
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.longtail.settings import camera_of, prompt_of
from mmlt.longtail.tails import is_tail, suggest_threshold, threshold_for
from tests.mot_files import write_sequence


@pytest.fixture
def sequence(tmp_path):
    return find_sequences(write_sequence(tmp_path / 'yard-1'))[0]


def test_a_ratio_equal_to_the_threshold_is_tail():
    assert is_tail(np.array([10, 11, 99]), 12).tolist() == [True, False, False]


def test_the_suggestion_is_the_least_that_leaves_the_median_track_in_the_head():
    for seed in range(20):
        lengths = np.random.default_rng(seed).integers(1, 300, 2 * seed + 1)
        threshold = suggest_threshold(lengths)
        assert (lengths[is_tail(lengths, threshold)] < np.median(lengths)).all()
        assert np.median(lengths) in lengths[is_tail(lengths, threshold - 1)]


def test_thresholds_by_pattern(sequence):
    assert threshold_for(sequence, {'hall*': 5, 'yard-?': 7, '*': 9}) == 7
    assert threshold_for(sequence, {'*': 'auto'}) == threshold_for(sequence, 'auto') == 3


@pytest.mark.parametrize('setting', [{'hall': 5}, 0, -1, float('nan'), 'many'])
def test_bad_thresholds(sequence, setting):
    with pytest.raises(MmltError, match='tail_threshold'):
        threshold_for(sequence, setting)


def test_settings_come_before_the_papers_labels(sequence):
    mall = replace(sequence, name='MOT17-11-SDP')
    assert camera_of(mall) == camera_of(mall, {'other': 'stationary'}) == 'moving'
    assert camera_of(mall, 'stationary') == camera_of(mall, {'MOT17-*': 'stationary'}) == 'stationary'
    assert 'mall' in prompt_of(mall) and 'street' in prompt_of(sequence)
    assert prompt_of(mall, {'MOT*': 'A barn'}) == 'A barn'
    with pytest.raises(MmltError, match="'stationary' or 'moving'"):
        camera_of(mall, 'static')


@pytest.mark.parametrize('camera', ['stationary', 'moving'])
def test_other_cameras_are_measured_and_logged(tmp_path, caplog, camera):
    (scene,) = find_sequences(write_scene(tmp_path / 'scene', frames=12, moving=camera == 'moving'))
    with caplog.at_level(logging.INFO, 'mmlt'):
        assert camera_of(scene) == camera
    assert f'measures as {camera}' in caplog.text
