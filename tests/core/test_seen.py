import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences
from mmlt.core.seen import SeenFrames, Span, video_of


@pytest.fixture(scope='module')
def plaza(scene):
    return find_sequences(scene)[0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 47), st.integers(1, 30)), max_size=3))
def test_the_longest_unseen_stretch_is_found(plaza, spans):
    seen = SeenFrames(tuple(Span('trained', 'plaza', start, start + length) for start, length in spans))
    marks = ''.join('x' if any(a <= frame < a + n for a, n in spans) else '.' for frame in range(48))
    longest = max(marks.split('x'), key=len)
    part = seen.unseen(plaza)
    if not longest:
        assert part is None
        return
    assert part.frames == range(marks.index(longest), marks.index(longest) + len(longest))
    assert set(part.annotations.frames) <= set(part.frames)
    assert seen.uses(part) == []


def test_a_record_survives_json_and_tells_its_uses_apart(plaza):
    seen = SeenFrames().add('trained', [plaza.split((0, 0.5))]).add('tuned', [plaza.split((0.5, 0.75))])
    assert SeenFrames.from_meta(json.loads(json.dumps(seen.to_meta()))) == seen
    assert seen.uses(plaza) == ['trained', 'tuned']
    assert seen.unseen(plaza).frames == range(36, 48)
    assert seen.only('trained').unseen(plaza).frames == range(24, 48)


def test_the_first_release_s_record_is_read():
    seen = SeenFrames.from_meta({'trained_on': {'MOT16-02': (0, 300)}})
    assert seen.spans == (('trained', video_of('MOT17-02-FRCNN'), 0, 300),)


@pytest.mark.parametrize('meta', [{'trained_on': 3}, {'seen_frames': [['eaten', 'a', 0, 1]]}])
def test_a_damaged_record_is_refused(meta):
    with pytest.raises(MmltError, match='damaged'):
        SeenFrames.from_meta(meta)


def test_mot15_s_videos_are_mot17_s_exactly_where_their_boxes_agree(real_data):
    def centres(sequence):
        rows = sequence.annotations.at(20)
        return rows.boxes.reshape(-1, 2, 2).mean(1), rows.boxes[:, 2] - rows.boxes[:, 0]

    old, new = (find_sequences(real_data / 'labels' / name) for name in ('MOT15', 'MOT17'))
    for first in old:
        for second in new:
            (points, widths), (others, _) = centres(first), centres(second)
            is_near = np.linalg.norm(points[:, None] - others, axis=2).min(1) < widths / 2
            is_same = first.length == second.length and len(points) > 0 and is_near.mean() > 0.7
            assert (video_of(first.name) == video_of(second.name)) == is_same, (first.name, second.name)
