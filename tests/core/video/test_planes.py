"""Scaling and drawing in a video's own planes, against doing so in the BGR image that FFmpeg makes."""

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Interpolation

from mmlt.core.errors import MmltError
from mmlt.core.letterbox import Letterbox
from mmlt.core.structures import Tracks
from mmlt.core.video import Caption, Mark, TrackPainter, VideoFile, VideoWriter
from mmlt.core.video.canvas import canvas_for
from mmlt.core.video.display import Display
from mmlt.core.video.planes import Coding, bgr_to_yuv, planes_of
from mmlt.inference.engines.network import Loader

BT709, UNSPECIFIED, BT601, SMPTE240, YCGCO, BT2020, HLG = 1, 2, 6, 7, 8, 9, 18
LIMITED, FULL = ColorRange.MPEG, ColorRange.JPEG
HDR = {'matrix': BT2020, 'primaries': BT2020, 'transfer': HLG}
PLAIN = {
    'untagged': {},
    'bt709': {'matrix': BT709},
    'bt709, full range': {'matrix': BT709, 'colour_range': FULL},
    'bt2020': {'matrix': BT2020},
    'jpeg': {'pixels': 'yuvj420p', 'colour_range': FULL},
    'turned and mirrored': {'degrees': 90},
}
CONVERTED = {
    'ten bits': {'pixels': 'yuv420p10le'},
    'ten bits, full range': {'pixels': 'yuv420p10le', 'matrix': BT709, 'colour_range': FULL},
    'hdr': HDR | {'pixels': 'yuv420p10le'},
    'jpeg 4:2:2': {'pixels': 'yuvj422p', 'colour_range': FULL},
    '4:4:4': {'pixels': 'yuv444p', 'matrix': BT709},
    'odd 4:4:4': {'pixels': 'yuv444p', 'size': (201, 121)},
    'odd hdr': HDR | {'pixels': 'yuv444p10le', 'size': (201, 121), 'degrees': 90},
}
UNUSUAL = CONVERTED | {'smpte240': {'matrix': SMPTE240}}


def write_patches(
    path,
    size=(200, 120),
    pixels='yuv420p',
    matrix=UNSPECIFIED,
    colour_range=LIMITED,
    degrees=0,
    primaries=UNSPECIFIED,
    transfer=UNSPECIFIED,
):
    """One frame of strong colours, in which a wrong matrix or range shows. Its rows are padded."""
    colours = np.random.default_rng(0).integers(20, 236, (3, 5, 3), np.uint8)
    image = cv2.resize(colours, size, interpolation=cv2.INTER_NEAREST)
    with av.open(path, 'w') as container:
        stream = container.add_stream('h264', 10, options={'qp': '4'})
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = size, pixels
        encoder.colorspace, encoder.color_range = matrix, colour_range
        encoder.color_primaries, encoder.color_trc = primaries, transfer
        if degrees:
            stream.set_display_rotation(degrees, hflip=True)
        frame = av.VideoFrame.from_ndarray(image, format='bgr24').reformat(
            format=pixels, dst_colorspace=BT601 if matrix == YCGCO else matrix, dst_color_range=colour_range
        )
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def first_picture(path):
    with VideoFile(path) as video:
        return next(video.frames()).picture, video.size


@pytest.mark.parametrize('matrix', [BT709, 5, BT601, BT2020])
@pytest.mark.parametrize('colour_range', [LIMITED, FULL])
def test_colours_are_coded_as_ffmpeg_codes_them(matrix, colour_range):
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    exact = Interpolation.POINT | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INP
    frame = av.VideoFrame.from_ndarray(image, format='bgr24').reformat(
        format='yuv444p', dst_colorspace=matrix, dst_color_range=colour_range, interpolation=exact
    )
    ours = cv2.transform(image, bgr_to_yuv(Coding(matrix, colour_range)))
    assert cv2.absdiff(ours, cv2.merge(planes_of(frame))).max() <= 1


@pytest.mark.parametrize('kind', PLAIN | UNUSUAL)
def test_a_networks_input_is_the_letterboxed_image(tmp_path, kind, monkeypatch):
    picture, size = first_picture(write_patches(tmp_path / 'a.mp4', **(PLAIN | UNUSUAL)[kind]))
    letterbox = Letterbox(size, (96, 64))
    with monkeypatch.context() as patch:
        if kind in PLAIN:
            patch.delattr(Display, 'image')  # The full-size image is never made.
        found = Loader().read(picture, letterbox)
    assert cv2.absdiff(found, letterbox.apply(np.asarray(picture))).max() <= 4  # FFmpeg's quick way is dark.


@pytest.mark.parametrize('kind', PLAIN | UNUSUAL)
def test_a_drawn_video_shows_what_is_drawn_on_the_image(tmp_path, kind):
    picture, size = first_picture(write_patches(tmp_path / 'a.mp4', **(PLAIN | UNUSUAL)[kind]))
    before = [plane.copy() for plane in picture.planes()] if picture.has_planes else []
    tracks = Tracks(np.array([[31.0, 45, 80, 99]]), np.array([7]), np.ones(1), np.zeros(1, int))
    marks, key = [Mark((-9, 70, 50, 300), 'missed', (0, 0, 255), True)], [Caption('key', (255, 90, 0))]
    canvas, expected = canvas_for(picture, size), canvas_for(np.asarray(picture), size)
    for surface in canvas, expected:
        TrackPainter().paint(surface, tracks, marks, key)
    with VideoWriter(tmp_path / 'b.mp4', 10) as video:
        video.write(canvas.drawn)
    [shown] = VideoFile(tmp_path / 'b.mp4')
    assert np.median(cv2.absdiff(shown, expected.drawn).max(axis=2)) <= 4
    # Chroma has half the resolution, so thin lines agree only when blurred.
    blurred = [cv2.GaussianBlur(image, None, 3) for image in (shown, expected.drawn, np.asarray(picture))]
    assert cv2.absdiff(blurred[0], blurred[1]).max() < cv2.absdiff(blurred[2], blurred[1]).max() / 3
    assert all(map(np.array_equal, before, picture.planes() if before else []))


def tags(path):
    with av.open(path) as container:
        frame = next(container.decode(video=0))
    return frame.colorspace, frame.color_range == FULL, frame.color_primaries, frame.color_trc


@pytest.mark.parametrize('kind', PLAIN | CONVERTED)
def test_a_drawn_or_copied_video_has_the_colour_tags_of_its_source(tmp_path, kind):
    source = write_patches(tmp_path / 'a.mp4', **(PLAIN | CONVERTED)[kind])
    picture, size = first_picture(source)
    for frame in canvas_for(picture, size).drawn, picture:
        with VideoWriter(tmp_path / 'b.mp4', 10) as video:
            video.write(frame)
        assert tags(tmp_path / 'b.mp4') == tags(source)


def test_hdr_stays_hdr_when_its_matrix_is_replaced(tmp_path):
    source = write_patches(tmp_path / 'a.mp4', **HDR | {'matrix': SMPTE240})
    with VideoWriter(tmp_path / 'b.mp4', 10) as video:
        video.write(canvas_for(*first_picture(source)).drawn)
    assert tags(tmp_path / 'b.mp4') == (BT601, False, BT2020, HLG)


def test_colours_that_ffmpeg_cannot_convert_are_named(tmp_path):
    with pytest.raises(MmltError, match=r'a\.mp4: FFmpeg cannot convert its colours'):
        list(VideoFile(write_patches(tmp_path / 'a.mp4', matrix=YCGCO)))


def test_copies_keep_the_first_size_when_a_video_changes_its_own(tmp_path):
    parts = [write_patches(tmp_path / f'{n}.h264', size) for n, size in enumerate([(200, 120), (400, 240)])]
    (tmp_path / 'both.h264').write_bytes(b''.join(part.read_bytes() for part in parts))
    first, second = (planes_of(frame.picture.copy()) for frame in VideoFile(tmp_path / 'both.h264').frames())
    for before, after in zip(first, second, strict=True):
        assert cv2.absdiff(before, after).mean() < 2


def test_frames_of_another_coding_or_size_are_converted_to_the_firsts(tmp_path):
    kinds = (
        {'matrix': BT709, 'colour_range': FULL},
        {'matrix': BT2020},
        {'size': (101, 61), 'pixels': 'yuv444p'},
    )
    pictures = [first_picture(write_patches(tmp_path / f'{n}.mp4', **kind)) for n, kind in enumerate(kinds)]
    with VideoWriter(tmp_path / 'out.mp4', 10) as video:
        for picture, size in pictures:
            video.write(canvas_for(picture, size).drawn)
    for shown in VideoFile(tmp_path / 'out.mp4'):
        assert np.median(cv2.absdiff(shown, np.asarray(pictures[0][0])).max(axis=2)) <= 6
