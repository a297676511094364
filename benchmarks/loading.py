"""One training sample on one thread, beside the steps of FairMOT's own loader."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Row, seconds
from mmlt.apis.demo.scene import write_scene
from mmlt.core.letterbox import Letterbox

FRAMES = 12


def official_sample(path: Path) -> np.ndarray:
    """Colour at full size, an area letterbox, a perspective warp, a flip and floats. Targets are left out."""
    hsv = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2HSV)
    for channel in 1, 2:
        hsv[..., channel] = (hsv[..., channel].astype(np.float32) * np.random.uniform(0.5, 1.5)).clip(0, 255)
    image = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
    letterbox, canvas = Letterbox(image.shape[1::-1], (1088, 608)), np.full((608, 1088, 3), 127, np.uint8)
    canvas[letterbox.window] = cv2.resize(image, letterbox.scaled_size, interpolation=cv2.INTER_AREA)
    turn = cv2.getRotationMatrix2D((544, 304), np.random.uniform(-5, 5), np.random.uniform(0.5, 1.2))
    image = cv2.warpPerspective(canvas, np.vstack([turn, [0, 0, 1]]), (1088, 608))
    image = image[:, :: np.random.choice([-1, 1]), ::-1]
    return np.ascontiguousarray(image).transpose(2, 0, 1).astype(np.float32, order='C') / 255


def per_sample(load: Callable[[int], object], count: int) -> float:
    cv2.setNumThreads(0)
    load(0)
    return seconds(lambda: [load(index % FRAMES) is None for index in range(count)]) / count


def official(scene: Path, count: int) -> float:
    paths = sorted(scene.glob('img1/*.jpg'))
    return per_sample(lambda index: official_sample(paths[index]), count)


def ours(scene: Path, count: int) -> float:
    from mmlt.apis.config import load_config
    from mmlt.datasets import MOTDataset

    pipeline = load_config('fairmot_mot17').train_dataloader.dataset.pipeline
    return per_sample(MOTDataset(scene.name, pipeline, str(scene.parent)).__getitem__, count)


def write_footage(folder: Path, size: tuple[int, int]) -> Path:
    """A scene whose JPEGs are as large as MOT17's, about 0.1 bytes a pixel."""
    for path in write_scene(folder, FRAMES, size).glob('img1/*.jpg'):
        cv2.imwrite(str(path), cv2.imread(str(path)), [cv2.IMWRITE_JPEG_QUALITY, 80])
    return folder


def rows(scratch: Path) -> Iterator[Row]:
    for size, count in ((640, 480), 200), ((1920, 1080), 120), ((6080, 3420), 12):
        scene = write_footage(scratch / str(size[0]), size)
        sides = partial(ours, scene, count), partial(official, scene, count)
        yield Row(f'Loading a training sample, {size[0]}x{size[1]}', 'sample', *sides, "FairMOT's steps")
