import numpy as np

from mmlt.core.formats import find_sequences
from mmlt.core.metrics.embeddings import Sightings, label_embeddings, retrieval, similarity_matrix
from tests.blocks import track
from tests.mot_files import write_sequence
from tests.walkers import box, found


def test_retrieval_on_a_worked_example():
    # Person 1 is at 0 and 50 degrees; a trained person sits at 80. The ranks of the true match are 1 and 2.
    angles = np.radians([0, 50, 80])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    ids, seconds, lengths, held_out = np.array([[1, 1, 2], [0, 1, 1], [9, 9, 200], [1, 1, 0]])
    seen = Sightings(vectors, ids, seconds, lengths, held_out.astype(bool))
    assert list(retrieval(seen)) == [(1, 9, 0.75)]
    assert similarity_matrix(seen) == [[round(np.cos(angles[1]), 3)]]


def test_each_embedding_is_named_by_the_person_under_its_box(tmp_path):
    rows = [*track(7, range(3), 1, 101, size=(40, 100)), *track(4, range(2), 201, 101, size=(40, 100))]
    (sequence,) = find_sequences(write_sequence(tmp_path / 'yard', rows, seqLength=3, frameRate=10))
    detections = found(box(205), box(100), box(2), embeddings=np.eye(3))
    seen = label_embeddings(sequence, [(1, detections)], trained_ids=[7])
    named = zip(seen.ids, seen.embeddings.argmax(1), seen.lengths, seen.held_out, seen.seconds, strict=True)
    assert sorted(named) == [(4, 0, 2, True, 0.1), (7, 2, 3, False, 0.1)]
