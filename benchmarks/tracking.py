"""Tracking 1080p frames with the published models, whose weights are random here, beside eager PyTorch.

Anything that imports torch is imported late, so that the short clip's time includes it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, seconds

CONFIGS = Path(__file__).parents[1] / 'configs'
SIZE, DISTINCT_FRAMES, PEOPLE = (1920, 1080), 16, 35
OFFICIAL, EAGER = "torchvision's operator, dense heads", 'eager float32, batch 1'


def write_clip(scene: Path, frames: int) -> Path:
    """A folder of any number of frames, which are links that go back and forth through the scene's."""
    images, folder = sorted(scene.glob('img1/*.jpg')), scene.with_name(f'clip{frames}')
    if not folder.exists():
        folder.mkdir()
        cycle = images + images[-2:0:-1]
        for frame in range(frames):
            (folder / f'{frame + 1:06}.jpg').symlink_to(cycle[frame % len(cycle)])
    return folder


def our_tracker(checkpoint: Path, device: str) -> Callable[[Path], object]:
    from mmlt.apis.track import Tracker, track

    tracker = Tracker(checkpoint, device=device)
    return lambda clip: track(tracker, clip, clip.with_name('ours'), fps=30)


def eager_tracker(checkpoint: Path, device: str) -> Callable[[Path], object]:
    from benchmarks.eager import EagerNetwork
    from mmlt.core.formats import ResultFiles, VideoInfo

    network = EagerNetwork(checkpoint, device)

    def track(clip: Path) -> None:
        stream = network.stream()
        stream.start(SIZE, 30)
        results = [tracks for path in sorted(clip.iterdir()) for tracks in stream.push_frame(path)]
        video = VideoInfo(clip.name, str(clip), tuple(network.settings.classes), 30)
        with ResultFiles(clip.with_name('eager'), video) as writer:
            for frame, tracks in enumerate(results + stream.flush()):
                writer.write(frame, frame / 30, tracks)

    return track


def steady(load: Callable[[], Callable[[Path], object]], warm_up: Path, clip: Path) -> float:
    """Seconds a frame from files to results, once the model is loaded and warm."""
    track = load()
    track(warm_up)
    return seconds(partial(track, clip)) / len(list(clip.iterdir()))


def from_cold(load: Callable[[], Callable[[Path], object]], clip: Path) -> float:
    """Seconds for a clip, with imports, loading and warm-up."""
    return seconds(lambda: load()(clip))


def latency(checkpoint: Path, clip: Path, eager: bool) -> float:
    """Seconds from one decoded frame to its tracks, on a GPU."""
    from benchmarks.eager import EagerNetwork
    from mmlt import Tracker
    from mmlt.core.video import open_source

    images = list(open_source(clip, fps=30))
    if eager:
        stream = EagerNetwork(checkpoint, 'cuda').stream()
        stream.start(SIZE, 30)
    update = stream.push_frame if eager else Tracker(checkpoint).update
    _, warm = (seconds(lambda: [update(image) for image in images]) for _ in range(2))
    return warm / len(images)


def rows(scratch: Path) -> Iterator[Row]:
    import torch
    from mmengine.config import Config

    from benchmarks.untrained import write_untrained
    from mmlt.apis.demo.scene import write_scene
    from mmlt.core.video import read_image

    scene = write_scene(scratch / 'scene', DISTINCT_FRAMES, SIZE)
    clip = partial(write_clip, scene)

    def untrained(name: str, boxes: int = PEOPLE) -> Path:
        config, image = (
            Config.fromfile(CONFIGS / f'{name}_mot17.py').model,
            read_image(clip(1) / '000001.jpg'),
        )
        return write_untrained(scratch / f'{name}{boxes}.pth', config, image, boxes)

    def sides(checkpoint: Path, device: str) -> list[Callable[[], Callable[[Path], object]]]:
        return [partial(load, checkpoint, device) for load in (our_tracker, eager_tracker)]

    fairmot = untrained('fairmot')
    ours, eager = sides(fairmot, 'cpu')
    timers = partial(steady, ours, clip(1), clip(4)), partial(steady, eager, clip(1), clip(1))
    yield Row('Tracking 1080p JPEGs, FairMOT DLA-34, CPU', 'frame', *timers, OFFICIAL)
    timers = partial(from_cold, ours, clip(3)), partial(from_cold, eager, clip(3))
    yield Row('The same, 3 frames with start-up', 'clip', *timers, OFFICIAL)
    if not torch.cuda.is_available():
        return

    models = [
        ('FairMOT DLA-34', fairmot, OFFICIAL, 800),
        ('FairMOT DLA-34, 10 times the frames', fairmot, OFFICIAL, 8000),
        ('FairMOT DLA-34, 10 times the people', untrained('fairmot', 10 * PEOPLE), OFFICIAL, 800),
        ('CSTrack', untrained('cstrack'), EAGER, 800),
        ('CTracker', untrained('ctracker'), EAGER, 400),
    ]
    for name, checkpoint, baseline, frames in models:
        ours, eager = sides(checkpoint, 'cuda')
        timers = partial(steady, ours, clip(400), clip(frames)), partial(steady, eager, clip(4), clip(60))
        yield Row(f'Tracking 1080p JPEGs, {name}, GPU', 'frame', *timers, baseline)
    timers = partial(latency, fairmot, clip(60), eager=False), partial(latency, fairmot, clip(60), eager=True)
    yield Row('`Tracker.update`, 1080p, FairMOT DLA-34, GPU', 'frame', *timers, OFFICIAL)
    ours, eager = sides(fairmot, 'cuda')
    timers = partial(from_cold, ours, clip(60)), partial(from_cold, eager, clip(60))
    yield Row('Tracking 60 frames with start-up, FairMOT DLA-34, GPU', 'clip', *timers, OFFICIAL)
