import multiprocessing
import zipfile

import pytest
import torch
from mmdet.structures import DetDataSample, TrackDataSample
from mmengine.evaluator import Evaluator
from mmengine.structures import InstanceData

from mmlt.apis.evaluate import evaluate
from mmlt.core.formats import find_sequences
from mmlt.evaluation import MOTMetric
from tests.mot_files import write_file, write_sequence


@pytest.fixture
def sequences(tmp_path):
    """Videos of 300 and 3 frames, each with a car and a person."""
    for name, length in ('long', 300), ('short', 3):
        rows = [[frame + 1, n, 50 * n, frame, 20, 40, 1, n, 1] for frame in range(length) for n in (1, 2)]
        write_sequence(tmp_path / 'data' / name, rows, ['car', 'person'], seqLength=length)
    return find_sequences(tmp_path / 'data')


def predict(sequence, frame):
    """Ids from 0, as mmdet's trackers give them. The person is lost in every third frame."""
    boxes = torch.tensor([[50.0, frame, 70, frame + 40], [101, frame, 121, frame + 40]])
    tracks = InstanceData(
        bboxes=boxes, scores=torch.ones(2), labels=torch.arange(2), instances_id=torch.arange(2)
    )
    sample = DetDataSample(metainfo={'sequence': sequence.name, 'frame': frame})
    sample.pred_track_instances = tracks if frame % 3 else tracks[:1]
    return TrackDataSample(video_data_samples=[sample])


def run(metric, sequences, seen=None):
    evaluator = Evaluator(metric)
    evaluator.dataset_meta = {'sequences': sequences}
    for sequence in sequences if seen is None else seen:
        evaluator.process([predict(sequence, frame) for frame in sequence.frames])
    return evaluator.evaluate(sum(len(sequence.frames) for sequence in sequences))


def test_scores_equal_those_of_its_files_and_nothing_is_deleted(tmp_path, sequences):
    log = write_file(tmp_path / 'work' / 'train.log', 'kept')
    metric = MOTMetric(out_dir=log.parent)
    scores = run(metric, sequences)
    assert metric.report == evaluate(tmp_path / 'data', log.parent)
    assert (scores['mot/FN'], scores['mot/classes/car/HOTA']) == (101, 100)
    assert scores['mot/tail/recall'] == pytest.approx(500 / 6)
    assert (log.parent / 'short.txt').read_text().startswith('1,1,50.000') and log.read_text() == 'kept'
    assert run(metric, sequences) == scores


def test_without_ground_truth_there_is_a_submission(tmp_path):
    sequences = find_sequences(write_sequence(tmp_path / 'MOT17-01-SDP', None, seqLength=3))
    metric = MOTMetric(out_dir=tmp_path / 'out')
    assert run(metric, sequences) == {} and metric.report is None
    with zipfile.ZipFile(tmp_path / 'out' / 'submission.zip') as archive:
        assert len(archive.namelist()) == 3


def test_shapes_without_tracks_do_not_stop_training(tmp_path):
    assert run(MOTMetric(), find_sequences(write_sequence(tmp_path, [[1, -1, 0, 0, 5, 5]]))) == {}


def test_boxes_of_a_diverged_network_are_misses(sequences):
    metric, sample = MOTMetric(), predict(sequences[1], 1)
    sample[0].pred_track_instances.bboxes[0, 0] = torch.nan
    metric.dataset_meta = {'sequences': sequences[1:]}
    metric.process(None, [sample.to_dict()])
    scores = metric.evaluate(3)
    assert (scores['mot/FN'], scores['mot/FP']) == (5, 0)


def run_rank(rank, store, sequences, answers):
    torch.distributed.init_process_group('gloo', init_method=f'file://{store}', rank=rank, world_size=3)
    answers.put(run(MOTMetric(), sequences, sequences[rank : rank + 1]))
    torch.distributed.barrier()


def test_three_ranks_with_two_videos_give_the_scores_of_one(tmp_path, sequences):
    context = multiprocessing.get_context('fork')  # Spares each rank the import of torch.
    answers = context.Queue()
    arguments = tmp_path / 'store', sequences, answers
    ranks = [context.Process(target=run_rank, args=(rank, *arguments), daemon=True) for rank in range(3)]
    for rank in ranks:
        rank.start()
    assert [answers.get(timeout=60) for _ in ranks] == [run(MOTMetric(), sequences)] * 3
    for rank in ranks:
        rank.join()
