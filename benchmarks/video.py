"""CPU time of reading, drawing and writing video: ``python -m benchmarks.video CLIP.mp4``.

The clip is repeated, without encoding it again, into an hour of video in a temporary folder.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np

from mmlt.core.structures import Tracks
from mmlt.core.video import TrackPainter, VideoFile, VideoWriter, index_video

FRAMES = 60
TRACKS = 30


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of all threads."""
    start = time.process_time()
    work()
    return time.process_time() - start


def repeat_for_an_hour(clip: Path, path: Path) -> None:
    with av.open(clip) as short, av.open(path, 'w') as long:
        stream = short.streams.video[0]
        track = long.add_stream_from_template(stream)
        for start in range(0, round(3600 / stream.time_base), stream.duration):
            short.seek(0)
            for packet in short.demux(stream):
                if packet.size:
                    packet.pts, packet.dts, packet.stream = packet.pts + start, packet.dts + start, track
                    long.mux(packet)


def time_reading(path: Path) -> None:
    indexing = cpu_seconds(lambda: index_video(path))
    count = len(index_video(path))
    print(f'Index of {count:,} frames, {path.stat().st_size / 1e9:.1f} GB: {indexing:.2f} s')
    chosen = np.random.default_rng(0).choice(count, 10, replace=False).tolist()
    seeking = cpu_seconds(lambda: list(VideoFile(path, frames=chosen)))
    print(f'A frame at a random place: {seeking / len(chosen):.2f} s')


def time_writing(clip: Path, path: Path) -> None:
    video = VideoFile(clip, frames=slice(FRAMES))
    corners = np.random.default_rng(0).uniform(0, video.size, (TRACKS, 2))
    boxes, ids = np.hstack([corners, np.add(corners, (80, 200))]), np.arange(TRACKS)
    tracks = [Tracks(boxes + 2 * step, ids, np.ones(TRACKS), ids % 2) for step in range(FRAMES)]
    images, painter = list(video), TrackPainter(['person', 'car'])
    drawn = list(map(TrackPainter(['person', 'car']).draw, images, tracks))

    def write() -> None:
        with VideoWriter(path, video.fps) as writer:
            for image in drawn:
                writer.write(image)

    steps = {
        'Decoding': lambda: deque(VideoFile(clip, frames=slice(FRAMES)), maxlen=0),
        f'Drawing {TRACKS} tracks': lambda: deque(map(painter.draw, images, tracks), maxlen=0),
        'Encoding': write,
    }
    for name, step in steps.items():
        print(f'{name}: {cpu_seconds(step) / FRAMES * 1000:.1f} ms a frame')
    print(f'Written: {path.stat().st_size * 8 / 1e6 * video.fps / FRAMES:.1f} Mbit/s')


if __name__ == '__main__':
    parser = argparse.ArgumentParser(prog='python -m benchmarks.video', description=__doc__)
    parser.add_argument('clip', type=Path, help=f'an MP4 file of at least {FRAMES} frames')
    clip = parser.parse_args().clip
    with tempfile.TemporaryDirectory() as scratch:
        repeat_for_an_hour(clip, Path(scratch, 'hour.mp4'))
        time_reading(Path(scratch, 'hour.mp4'))
        time_writing(clip, Path(scratch, 'drawn.mp4'))
