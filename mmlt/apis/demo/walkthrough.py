"""The whole product on a generated scene: no download, no GPU."""

import logging
from pathlib import Path

from mmlt.apis.config import SHIPPED_CONFIGS, load_config
from mmlt.apis.demo.scene import write_scene
from mmlt.apis.evaluate import evaluate
from mmlt.apis.runner import train
from mmlt.apis.track import track
from mmlt.core.errors import MmltError
from mmlt.core.metrics import Report

logger = logging.getLogger(__name__)


def demo(out: Path) -> Report:
    """Generate a scene, train on its first half, track the second into a video, and score it."""
    scene = _scene(out / 'data' / 'plaza')
    logger.info(f'Generated {scene}: three people linger, and the rest hurry past.')
    checkpoint = train(load_config(SHIPPED_CONFIGS / 'demo.py', scene.parent), out / 'run')
    *_, video = track(checkpoint, scene, out, split='second-half', video=True)
    logger.info(f'Checkpoint: {checkpoint}\nVideo of the held-out frames: {video}')
    return evaluate(scene, out, 'second-half')


def _scene(folder: Path) -> Path:
    mark = 'generated-by-mmlt-demo'
    if folder.exists() and not (folder / mark).exists():
        raise MmltError(f'{folder} exists, and the demo did not make it. Pass another --out.')
    folder.mkdir(parents=True, exist_ok=True)
    (folder / mark).touch()
    return write_scene(folder, frames=480, size=(672, 384))
