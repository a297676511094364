"""Tracking a 1080p H.264 video beside what a user could run instead: ultralytics, and the last release.

Neither is installed with mmlt. ``python -m benchmarks`` has an option that says where each one is.
ultralytics' environment needs ``openvino`` too.
mmlt 0.1 opens no video with PyAV 19, so run ``pip install --target CHECKOUT 'av<19'`` first. On Python 3.14
its MMEngine also needs this line at the end of the checkout's ``mmlt/__init__.py``::

    import importlib.util, pkgutil; pkgutil.find_loader = importlib.util.find_spec
"""

import compileall
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.harness import Row, seconds, time_mmlt
from benchmarks.video import FRAMES, INPUT_SIZE, tracking, write_recommended, write_video

#: The environment variables that ``--ultralytics`` and ``--released`` set.
ULTRALYTICS, RELEASED = 'MMLT_BENCHMARK_ULTRALYTICS', 'MMLT_BENCHMARK_RELEASED'

#: The last release's models: their config, their input size if not the config's, and the frames to track.
RELEASED_MODELS = {
    "0.1's recommended model at 640x384": ('fairmot_recommended', INPUT_SIZE, FRAMES),
    'FairMOT DLA-34': ('fairmot', None, 30),
    'CSTrack': ('cstrack', None, 30),
    'CTracker': ('ctracker', None, 6),
}

# With random weights it finds nothing, so it has no tracks to keep. That is in its favour.
_YOLO = """
import os, sys, time
sys.modules['openvino_telemetry'] = None
from ultralytics import YOLO, settings
import torch

OPTIONS = dict(imgsz=(384, 640), device='cpu', verbose=False)

def seconds_a_frame():
    start = time.perf_counter()
    results = model.track(sys.argv[1], stream=True, tracker='botsort.yaml', **OPTIONS)
    frames = sum(1 for _ in results)
    return (time.perf_counter() - start) / frames

settings.update(sync=False)
model = YOLO('yolo26n.yaml')
if sys.argv[2] == 'OpenVINO':
    model = YOLO(model.export(format='openvino', **OPTIONS), task='detect')
seconds_a_frame()
by_default = seconds_a_frame()
torch.set_num_threads(len(os.sched_getaffinity(0)))
print(min(by_default, seconds_a_frame()))
"""


def yolo(python: str, video: Path, engine: str) -> float:
    """Seconds a frame once it is warm, on its default threads or on all cores, whichever is faster.

    ``engine`` is PyTorch, its default, or OpenVINO. 640x384 is what its default size makes of a 1080p frame.
    """
    offline = {'YOLO_OFFLINE': '1', 'YOLO_AUTOINSTALL': '0', 'YOLO_CONFIG_DIR': str(video.parent)}
    done = subprocess.run(
        [python, '-c', _YOLO, video, engine],
        cwd=video.parent,
        env=os.environ | offline,
        check=True,
        capture_output=True,
    )
    return float(done.stdout.split()[-1])


def released(checkout: str, *arguments: str | Path) -> float:
    """The wall time of a command of the last release."""
    command = [sys.executable, '-m', 'mmlt', *arguments]  # -m puts the working folder first on the path.
    return seconds(partial(subprocess.run, command, cwd=checkout, check=True, capture_output=True))


def first_use(*arguments: str | Path) -> float:
    """The wall time of a command whose cache is empty."""
    os.environ['MMLT_CACHE'] = mkdtemp(dir=Path(os.environ['MMLT_CACHE']).parent)
    return time_mmlt(*arguments)


def write_start(video: Path, frames: int) -> Path:
    """The video's first frames. The last release has no option to stop early."""
    import av

    path = video.with_name(f'first{frames}.mp4')
    with av.open(video) as whole, av.open(path, 'w') as start:
        stream = start.add_stream_from_template(whole.streams.video[0])
        for packet, _ in zip(whole.demux(video=0), range(frames), strict=False):
            packet.stream = stream
            start.mux(packet)
    return path


def ultralytics_rows(python: str | None, video: Path) -> Iterator[Row]:
    from mmlt.apis.export import export

    checkpoint = write_recommended(video)
    int8 = export(checkpoint, checkpoint.with_suffix('.onnx'), int8=video)
    pairs = [('a checkpoint', checkpoint, 'PyTorch'), ('an int8 export', int8, 'PyTorch')]
    if python:  # The checkpoint is timed again, since only times that are taken side by side compare.
        pairs.append(('a checkpoint', checkpoint, 'OpenVINO'))
    for form, model, engine in pairs:
        baseline = partial(yolo, python, video, engine) if python else None
        name = f'ultralytics YOLO26n on {engine}, BoT-SORT' if python else 'skipped: pass `--ultralytics`'
        work = f'1080p H.264 to tracks, recommended model at 640x384, {form}'
        yield Row(work, 'frame', partial(tracking, model, video, draw=False), baseline, name)


def release_rows(checkout: str, video: Path) -> Iterator[Row]:
    from mmengine.config import Config

    from benchmarks.untrained import write_untrained
    from mmlt.core.video import VideoFile

    [image] = VideoFile(video, frames=[0])
    compileall.compile_dir(Path(checkout, 'mmlt'), quiet=1)
    for name, (config, size, frames) in RELEASED_MODELS.items():
        model = Config.fromfile(Path(checkout, 'configs', '_base_', f'{config}.py')).model
        model.input_size = size or model.input_size
        checkpoint = write_untrained(video.with_name(f'{config}.pth'), model, image, boxes=35)
        command = 'track', checkpoint, write_start(video, frames), '--out'
        ours = *command, video.with_name(f'{config}-ours')
        theirs = partial(released, checkout, *command, video.with_name(f'{config}-released'))
        time_mmlt(*ours, '--frames', '1:1')  # fills the cache
        released(
            checkout, 'track', checkpoint, write_start(video, 2), '--out', video.with_name(f'{config}-warm')
        )
        work = f'`mmlt track`, {frames} frames of 1080p H.264, {name}'
        yield Row(work, 'clip', partial(time_mmlt, *ours), theirs, 'mmlt 0.1')
        yield Row("The same at the checkpoint's first use", 'clip', partial(first_use, *ours))


def rows(scratch: Path) -> Iterator[Row]:
    video = write_video(scratch)
    yield from ultralytics_rows(os.environ.get(ULTRALYTICS), video)
    if checkout := os.environ.get(RELEASED):
        yield from release_rows(checkout, video)
    else:
        print('| `mmlt track` beside the last release | skipped: pass `--released` | | | |')
