import cv2
import numpy as np
import pytest
import torch

from mmlt.core.errors import MmltError
from mmlt.core.letterbox import Letterbox
from mmlt.inference.engines.network import Loader
from mmlt.inference.engines.torch import loading
from mmlt.inference.engines.torch.loading import DeviceLoader, Jpeg
from tests.untrained import DEVICES, frames_of


def batch_of(loader, frames, letterbox):
    return torch.as_tensor(loader.load([loader.read(frame, letterbox) for frame in frames], letterbox)).cpu()


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('input_size', [None, (160, 96), (300, 300), (90, 70), (33, 33)])
def test_the_device_letterboxes_as_the_host_does(device, input_size):
    frames = list(np.random.default_rng(0).integers(0, 256, (2, 95, 161, 3), np.uint8))
    letterbox = Letterbox((161, 95), input_size)
    batch = batch_of(DeviceLoader(torch.device(device)), frames, letterbox)
    assert (batch.int() - batch_of(Loader(), frames, letterbox)).abs().max() <= 1
    assert batch.is_contiguous(memory_format=torch.channels_last)


@pytest.fixture
def files(scene, tmp_path):
    paths = [tmp_path / name for name in ('1.jpg', '2.png', '3.jpg', '4.jpg')]
    images = frames_of(scene, 4)
    for path, image in zip(paths, [*images[:3], images[3][..., 0]], strict=True):
        cv2.imwrite(str(path), image)
    return paths


@pytest.mark.parametrize('device', DEVICES)
def test_colour_jpegs_are_decoded_on_the_device_and_others_on_the_host(files, device):
    loader, letterbox = DeviceLoader(torch.device(device)), Letterbox((160, 96), (128, 128))
    assert [isinstance(loader.read(path, letterbox), Jpeg) for path in files] == [True, False, True, False]
    difference = batch_of(loader, files, letterbox).float() - batch_of(Loader(), files, letterbox)
    assert difference.abs().mean((1, 2, 3)).max() < 1


def test_a_failing_decoder_is_replaced_with_one_warning(files, monkeypatch, caplog):
    def fail(*arguments):
        raise RuntimeError('torchvision not compiled with nvJPEG support')

    monkeypatch.setattr(loading.io, 'decode_jpeg', fail)
    loader, letterbox = DeviceLoader(torch.device('cpu')), Letterbox((160, 96), None)
    for _ in range(2):
        assert torch.equal(batch_of(loader, files, letterbox), batch_of(Loader(), files, letterbox))
    assert len(caplog.records) == 1


def test_a_jpeg_of_another_size_is_named(files):
    with pytest.raises(MmltError, match=r'1\.jpg is 160x96'):
        DeviceLoader(torch.device('cpu')).read(files[0], Letterbox((100, 96), None))


def test_larger_frames_come_in_smaller_batches():
    shapes = [
        ((640, 480), (384, 224)),
        ((1920, 1080), (1088, 608)),
        ((1920, 1080), None),
        ((16000, 9000), None),
    ]
    loader = DeviceLoader(torch.device('cpu'))
    assert [loader.batch_size(Letterbox(*shape)) for shape in shapes] == [16, 16, 5, 1]
