import pickle

import numpy as np
import pytest
from mmengine.registry import DefaultScope

from mmlt.apis.demo.scene import write_scene
from mmlt.core.errors import MmltError
from mmlt.datasets import SeededSampler
from mmlt.datasets.wrappers import datasets_in, number_identities
from mmlt.registry import DATASETS
from tests.runs import derived, train, weights

PIPELINE = [dict(type='LoadFrames'), dict(type='RandomWarp'), dict(type='PackFrames')]


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp('two')
    for name in 'ab':
        write_scene(root / name, frames=4, size=(160, 96))
    return root


def member(data, *roots, **settings):
    settings |= dict(data_root=str(data), roots=list(roots), input_size=(160, 96), pipeline=PIPELINE)
    return dict(type='mmlt.MOTDataset', **settings)


def build(config):
    with DefaultScope.overwrite_default_scope('mmlt'):
        return DATASETS.build(config)


@pytest.mark.parametrize('kind', ['ConcatDataset', 'mmdet.ConcatDataset'])
def test_joined_datasets_give_the_samples_and_identities_of_one_with_both_roots(kind, data):
    whole = build(member(data, 'a', 'b'))
    joined = dict(type=kind, datasets=[member(data, 'a'), member(data, 'b')])
    repeated = build(dict(type='RepeatDataset', times=2, dataset=joined))
    counts, fingerprint, _ = number_identities(datasets_in(repeated))
    np.testing.assert_array_equal(counts, whole.identity_counts())
    assert fingerprint == whole.identity_fingerprint()
    for index in pickle.loads(pickle.dumps(list(SeededSampler(repeated, seed=0)))):  # as a worker gets them
        got, expected = repeated[index], whole[int(index) % 8, index.seed]
        assert got['inputs'].equal(expected['inputs'])
        ids = [sample['data_samples'][0].gt_instances.instances_ids for sample in (got, expected)]
        assert ids[0].equal(ids[1])


def test_a_video_in_two_datasets_keeps_its_identities_or_is_refused(data, scene):
    once = build(member(data, 'a'))
    counts, *_ = number_identities([build(member(data, 'a')), build(member(data, 'a'))])
    np.testing.assert_array_equal(counts, 2 * once.identity_counts())
    with pytest.raises(MmltError, match='two identities'):
        number_identities(
            [build(member(scene, 'plaza', split=half)) for half in ('first-half', 'second-half')]
        )


def test_wrappers_train_with_the_data_root_of_the_command(data, tmp_path):
    balanced = dict(type='ClassBalancedDataset', oversample_thr=0.1, dataset=member('elsewhere', 'b'))
    dataset = dict(_delete_=True, type='ConcatDataset', datasets=[member('elsewhere', 'a'), balanced])
    assert train(data, tmp_path, config=derived(tmp_path, train_dataloader=dict(dataset=dataset))) == 0
    counts = build(member(data, 'a', 'b')).identity_counts()
    assert weights(tmp_path)['reid_head.counts'][: len(counts)].tolist() == counts.tolist()


@pytest.mark.parametrize(
    ('dataset', 'message'),
    [
        (dict(type='mmdet.BaseVideoDataset', ann_file='a.json'), "Use dict(type='MOTDataset'"),
        (dict(type='RepeatDataset', times=2, dataset=member('.', 'a')), '_delete_=True'),
    ],
)
def test_a_dataset_that_cannot_work_names_the_alternative(dataset, message, data, tmp_path, capsys):
    assert train(data, tmp_path, config=derived(tmp_path, train_dataloader=dict(dataset=dataset))) == 1
    assert message in capsys.readouterr().err
