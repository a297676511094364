"""From 1080p H.264 to tracks at 640x384: everything but the network, and what ``--video`` adds."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.association import crowd
from benchmarks.harness import Row, seconds, time_mmlt
from mmlt.core.letterbox import Letterbox
from mmlt.inference.engines.network import Loader, Network, Outputs, Settings

CONFIG = Path(__file__).parents[1] / 'configs' / 'fairmot_recommended_mot17half.py'
SIZE, INPUT_SIZE, FRAMES, PEOPLE = (1920, 1080), (640, 384), 120, 35
_WARM_UP = range(10)


def write_video(folder: Path) -> Path:
    """A panning scene as H.264. With grain, at 4 Mbit/s, it takes about as long to decode as real footage."""
    from mmlt.apis.demo.scene import write_scene

    images = sorted(write_scene(folder / 'scene', FRAMES, SIZE, moving=True).glob('img1/*.jpg'))
    grain = np.random.default_rng(0).normal(128, 6, (SIZE[1] // 4, SIZE[0] // 4)).astype(np.uint8)
    grain = cv2.cvtColor(cv2.resize(grain, SIZE), cv2.COLOR_GRAY2BGR)
    with av.open(path := folder / 'scene.mp4', 'w') as container:
        stream = container.add_stream('h264', 30, {'preset': 'veryfast', 'b': '4M'})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for number, file in enumerate(images):
            image = cv2.addWeighted(cv2.imread(str(file)), 1, np.roll(grain, number, axis=0), 1, -128)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format='bgr24')))
        container.mux(stream.encode(None))
    return path


def cpu_seconds_a_frame(work: Callable[[range], object]) -> float:
    """Of all threads, once ``work`` has seen a few frames."""
    work(_WARM_UP)
    start = time.process_time()
    work(range(FRAMES))
    return (time.process_time() - start) / FRAMES


def decoding(video: Path) -> float:
    """FFmpeg's decoder and nothing else."""

    def decode(frames: range) -> None:
        with av.open(video) as container:
            container.streams.video[0].codec_context.thread_type = 'AUTO'
            deque(islice(container.decode(video=0), len(frames)), maxlen=0)

    return cpu_seconds_a_frame(decode)


def opencv_input(video: Path) -> float:
    """From the file to frames of the input's size, with OpenCV's reader and its area filter."""

    def read(frames: range) -> None:
        capture, size = cv2.VideoCapture(str(video)), Letterbox(SIZE, INPUT_SIZE).scaled_size
        for _ in frames:
            cv2.resize(capture.read()[1], size, interpolation=cv2.INTER_AREA)

    return cpu_seconds_a_frame(read)


def our_input(video: Path) -> float:
    """From the file to the network's input."""
    from mmlt.core.video import VideoFile

    def read(frames: range) -> None:
        for frame in VideoFile(video, frames=frames).frames():
            Loader().read(frame.picture, Letterbox(SIZE, INPUT_SIZE))

    return cpu_seconds_a_frame(read)


class NoNetwork(Network):
    """Stands in for a network, and reports walkers with 128-d embeddings in no time."""

    settings = Settings(INPUT_SIZE, ['person'], {'type': 'fusion'}, None, paired=False)
    loader, hardware = Loader(), 'nothing'

    def __init__(self) -> None:
        looks = np.random.default_rng(0).normal(size=(PEOPLE + 1, 128)).astype(np.float32)
        looks /= np.linalg.norm(looks, axis=1, keepdims=True)
        self._outputs: deque[Outputs] = deque()
        for found in islice(crowd(PEOPLE + 1), len(_WARM_UP) + FRAMES):
            found.scores[-1] = 0  # A network reports more candidates than pass.
            boxes = found.boxes * INPUT_SIZE[0] / SIZE[0]
            columns = dict(
                boxes=boxes, scores=found.scores, labels=found.labels, embeddings=looks[: len(found)]
            )
            self._outputs.append({name: column[None] for name, column in columns.items()})

    def run(self, images: np.ndarray, *options: object) -> tuple[Callable[[], Outputs], None]:
        outputs = self._outputs.popleft() | {'images': images.transpose(0, 2, 3, 1)}
        return (lambda: outputs), None


def without_network(video: Path, draw: bool) -> float:
    """From the file to result files: all the work of ``mmlt track`` but the network's."""
    from mmlt import Tracker, track
    from mmlt.inference.detectors import DetectorOptions
    from mmlt.inference.detectors.network import NetworkDetector

    network: Any = NoNetwork()
    tracker = Tracker(NetworkDetector('none', DetectorOptions(), network))
    return cpu_seconds_a_frame(
        lambda frames: track(tracker, video, video.with_name('tracks'), frames=frames, video=draw)
    )


def tracking(checkpoint: Path, video: Path, draw: bool) -> float:
    """Wall seconds a frame, once the model is loaded and warm."""
    from mmlt import Tracker, track

    run = partial(track, Tracker(checkpoint), video, video.with_name('tracks'), video=draw)
    run(frames=_WARM_UP)
    return seconds(run) / FRAMES


def write_recommended(video: Path) -> Path:
    """The recommended model at `INPUT_SIZE`, untrained, with `PEOPLE` boxes in the video's first frame.

    It is used once, so that no row times its conversion.
    """
    from mmengine.config import Config

    from benchmarks.untrained import write_untrained
    from mmlt.core.video import VideoFile

    [image] = VideoFile(video, frames=[0])
    model = dict(Config.fromfile(CONFIG).model, input_size=INPUT_SIZE)
    model['association'] = dict(model['association'], low_score=1)  # or all random scores count as weak ones
    checkpoint = write_untrained(video.with_name('recommended.pth'), model, image, PEOPLE)
    time_mmlt('track', checkpoint, video, '--out', video.with_name('warm'), '--frames', '1:1')
    return checkpoint


def rows(scratch: Path) -> Iterator[Row]:
    video = write_video(scratch)
    sides = partial(our_input, video), partial(opencv_input, video)
    yield Row('1080p H.264 to a 640x384 input, CPU time', 'frame', *sides, "OpenCV's reader and area filter")
    plain, drawn = (partial(without_network, video, draw) for draw in (False, True))
    work = 'Tracking it, all but the network, CPU time'
    yield Row(work, 'frame', plain, partial(decoding, video), 'decoding alone')
    yield Row('The same with `--video`', 'frame', drawn, plain, 'without `--video`')
    checkpoint = write_recommended(video)
    plain, drawn = (partial(tracking, checkpoint, video, draw) for draw in (False, True))
    yield Row('Tracking it with `--video`, recommended model', 'frame', drawn, plain, 'without `--video`')
