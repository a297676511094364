import logging
from dataclasses import replace

import numpy as np
import pytest

from mmlt.apis.demo.scene import write_scene
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.core.head_and_tail import head_threshold_for
from mmlt.longtail.settings import camera_of, prompt_of
from mmlt.longtail.tails import is_tail, suggest_threshold, threshold_for
from tests.blocks import track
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


@pytest.mark.parametrize(
    'name, threshold', [('MOT17-02-SDP', 120), ('MOT20-01', 1000), ('TUD-Campus', 15), ('yard-1', 3)]
)
def test_the_default_is_the_papers_on_its_benchmarks_and_else_from_the_data(sequence, name, threshold):
    assert threshold_for(replace(sequence, name=name)) == threshold


@pytest.mark.parametrize('lengths', [[2, 2, 2, 30], [3, 8, 50, 50, 50], [9, 10, 10], [4, 6]])
def test_a_short_clip_has_a_head_and_a_tail(tmp_path, lengths):
    rows = [row for number, length in enumerate(lengths, 1) for row in track(number, range(length), 9, 9)]
    (clip,) = find_sequences(write_sequence(tmp_path / 'clip', rows, seqLength=50))
    assert 0 < np.count_nonzero(np.array(lengths) > head_threshold_for([clip])) < len(lengths)
    assert 0 < np.count_nonzero(is_tail(np.array(lengths), threshold_for(clip))) < len(lengths)
    assert head_threshold_for([replace(clip, name='MOT17-09-SDP')]) == 115
    assert head_threshold_for([clip], 7) == 7
