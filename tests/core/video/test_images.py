import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mmlt.core.errors import MmltError
from mmlt.core.video import open_source, read_image
from mmlt.core.video.images import is_plain_jpeg
from tests.blobs import walk, write_images

RAMP = np.tile(np.arange(256, dtype=np.uint8)[:, None], (8, 1, 3))


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(walk()[0]).save(tmp_path / '1.jpg', exif=exif)
    assert open_source(tmp_path).size == (96, 160)
    assert not is_plain_jpeg(tmp_path / '1.jpg', (160, 96))


@pytest.mark.parametrize(
    ('content', 'message'),
    [(b'', 'cannot be read'), (b'II*\0', 'is damaged|cannot be'), (None, 'is 200x96, but')],
)
@pytest.mark.filterwarnings('ignore:Corrupt EXIF')
def test_a_bad_image_is_named(tmp_path, content, message):
    folder = write_images(tmp_path / 'frames', [*walk(frames=2), *walk((200, 96), 1)])
    if content is not None:
        (folder / '000003.png').write_bytes(content)
    with pytest.raises(MmltError, match=rf'000003\.png ({message})'):
        list(open_source(folder))


@pytest.mark.parametrize('mode', ['L', 'LA', 'P', 'RGBA', '1'])
@pytest.mark.parametrize('suffix', ['png', 'tif'])
def test_any_eight_bit_image_reads_as_opencvs_colour(tmp_path, mode, suffix):
    path = tmp_path / f'1.{suffix}'
    Image.fromarray(walk()[0]).convert(mode).save(path)
    assert np.array_equal(read_image(path), cv2.imread(str(path)))


@pytest.mark.parametrize('grey', [False, True])
@pytest.mark.parametrize(
    ('suffix', 'deepen'),
    [
        ('png', lambda image: np.uint16(image) * 4),
        ('png', lambda image: np.uint16(image) * 16),
        ('tif', lambda image: np.uint16(image) * 16),
        ('png', lambda image: np.uint16(image) * 257),
        ('png', lambda image: np.uint16(image) * 3 + 29_300),  # hundredths of a kelvin
        ('tif', lambda image: np.float32(image) / 255),
        ('tif', lambda image: np.float32(image)),
        ('tif', lambda image: np.float32(image) / 10 - 5),  # degrees
        ('tif', lambda image: np.int16(image) * 8 - 1000),
    ],
)
def test_deep_images_read_as_their_eight_bit_form_on_one_scale(tmp_path, suffix, deepen, grey):
    images = [
        RAMP,
        RAMP // 8,
        RAMP // 2,
    ]  # On a scale of its own, the second would be as bright as the first.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix == 'tif' else []  # OpenCV 4's own is lossy.
    for number, image in enumerate(images):
        cv2.imwrite(str(tmp_path / f'{number}.{suffix}'), deepen(image[..., 0] if grey else image), options)
    np.testing.assert_allclose(np.int16(list(open_source(tmp_path, 10))), images, atol=1)


def test_dead_pixels_and_missing_values_do_not_set_the_scale(tmp_path):
    image = np.tile(np.float32(RAMP[..., 0]) / 255, (20, 1))
    image[0, :3] = np.nan, np.inf, 1e9
    cv2.imwrite(str(tmp_path / '1.tif'), image)
    read = read_image(tmp_path / '1.tif')
    assert np.array_equal(read[1], RAMP[0])
    assert read[0, :3, 0].tolist() == [0, 255, 255]


def test_a_truncated_jpeg_is_not_plain(tmp_path):
    path = tmp_path / '1.jpg'
    cv2.imwrite(str(path), walk()[0])
    assert is_plain_jpeg(path, (160, 96))
    path.write_bytes(path.read_bytes()[:-100])
    assert not is_plain_jpeg(path, (160, 96))
