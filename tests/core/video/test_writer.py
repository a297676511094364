import av
import cv2
import numpy as np
import pytest

from mmlt.core.structures import Tracks
from mmlt.core.video import TrackPainter, VideoWriter
from tests.blobs import picture, walk


def one_track(box):
    return Tracks(np.array([box], float), np.array([7]), np.ones(1), np.zeros(1, int))


@pytest.mark.parametrize(('size', 'pixels'), [((640, 320), 'yuv420p'), ((161, 97), 'yuv444p')])
def test_video_is_h264_in_the_size_rate_and_colours_given(tmp_path, size, pixels):
    path, images = tmp_path / 'out.mp4', walk(size)
    with VideoWriter(path, 30000 / 1001) as writer:
        for image in images:
            writer.write(image)
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.frames) == ('h264', pixels, 12)
    assert path.read_bytes().index(b'moov') < path.read_bytes().index(b'mdat')  # plays while it downloads
    capture = cv2.VideoCapture(str(path))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(29.97, abs=0.001)
    assert cv2.absdiff(capture.read()[1], images[0]).mean() < 2


def test_a_trail_follows_the_feet_and_fades_out():
    painter, blank = TrackPainter(trail=4), picture((200, 100))
    for x in range(0, 160, 20):
        drawn = painter.draw(blank, one_track([x, 30, x + 20, 80]))
    assert drawn[80, 92:160].any(axis=1).all()
    assert drawn[30:80, 160].any(axis=1).all()
    assert not drawn[:, :85].any()
    assert not blank.any()


def test_boxes_far_outside_the_frame_can_be_drawn():
    assert TrackPainter(('a', 'b')).draw(picture((200, 100)), one_track([-1e12, -5, 1e12, 50]))[50].any()
