"""Clips of coloured boxes on black, and a stand-in network that finds them exactly."""

import av
import cv2
import numpy as np

from mmlt.inference.detectors import DetectorOptions, register_detector
from mmlt.inference.detectors.network import NetworkDetector
from mmlt.inference.engines.network import Loader, Network, Settings

CLASSES = ('person', 'car', 'bus')  # Drawn in the blue, the green and the red channel.


def picture(size, *objects):
    """A frame of (width, height) ``size`` with objects given as (label, box)."""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for label, (x1, y1, x2, y2) in objects:
        image[y1:y2, x1:x2, label] = 255
    return image


def walker_box(frame):
    return 20 + frame, 30, 50 + frame, 80


def walk(size=(160, 96), frames=12):
    return [picture(size, (0, walker_box(frame))) for frame in range(frames)]


def write_clip(path, images, fps=25, rotation=0, **options):
    """Encode with PyAV alone, without colour subsampling and with each frame complete in itself."""
    with av.open(str(path), 'w', options=options) as container:
        stream = container.add_stream('h264', fps, options={'crf': '5', 'g': '1', 'preset': 'ultrafast'})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *images[0].shape[:2], 'yuv444p'
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format='bgr24')))
        container.mux(stream.encode(None))
    return path


def write_images(folder, images, pattern='{:06}.png'):
    folder.mkdir(parents=True)
    for number, image in enumerate(images, 1):
        cv2.imwrite(str(folder / pattern.format(number)), image)
    return folder


class BlobNetwork(Network):
    """Reports each connected patch of a saturated channel as an object of that channel's class."""

    def __init__(self, input_size=(320, 192), paired=False, top_k=8, batch_size=1, **association):
        self.settings = Settings(input_size, CLASSES, {'type': 'jde', **association}, None, paired)
        self.loader, self.top_k, self.hardware = Loader(), top_k, 'the CPU, uint8'
        self.loader.batch_size = lambda letterbox: batch_size

    def run(self, images, memory, return_images, min_score):
        frames = list(images)
        if self.settings.paired:
            frames = [np.zeros_like(images[0]) if memory is None else memory, *images[:-1]]
        outputs = self._find(frames)
        if return_images:
            outputs['images'] = images.transpose(0, 2, 3, 1)
        return lambda: outputs, images[-1] if self.settings.paired else None

    def finish(self, memory):
        return self._find([memory])

    def _find(self, frames):
        rows = np.zeros((len(frames), self.top_k, 6), np.float32)
        for found, frame in zip(rows, frames, strict=True):
            blobs = [
                (x, y, x + w, y + h, 0.9, label)
                for label, channel in enumerate(frame)
                for x, y, w, h, _ in cv2.connectedComponentsWithStats(np.uint8(channel > 160))[2][1:]
            ][: self.top_k]
            found[: len(blobs)] = np.reshape(blobs, (-1, 6))
        labels = rows[..., 5].astype(np.int64)
        embeddings = np.eye(3, dtype=np.float32)[labels]
        return {'boxes': rows[..., :4], 'scores': rows[..., 4], 'labels': labels, 'embeddings': embeddings}


@register_detector('blobs')
class BlobDetector(NetworkDetector):
    """`BlobNetwork` wherever a model goes, as ``blobs`` or ``blobs-paired``."""

    @classmethod
    def matches(cls, name):
        return name in ('blobs', 'blobs-paired')

    def __init__(self, name='blobs', options=None, **settings):
        settings = {'paired': name == 'blobs-paired', 'batch_size': 3} | settings
        super().__init__(name, options or DetectorOptions(), BlobNetwork(**settings))


def find_blobs(image):
    """A user's detector: (N, 6) rows of corners, score and class."""
    found = BlobNetwork()._find([image.transpose(2, 0, 1)])
    rows = np.column_stack([found[name][0] for name in ('boxes', 'scores', 'labels')])
    return rows[rows[:, 4] > 0]


def as_lists(stream):
    """Tracks in a form that ``==`` compares."""
    return [(tracks.ids.tolist(), tracks.labels.tolist(), tracks.boxes.tolist()) for tracks in stream]
