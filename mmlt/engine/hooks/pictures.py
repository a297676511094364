"""Pictures of the tracks, for MMEngine's visualiser."""

from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmlt.core.video import TrackPainter, read_image
from mmlt.evaluation.metric import tracks_of
from mmlt.registry import HOOKS


@HOOKS.register_module()
class TrackPicturesHook(Hook):
    """Logs frames of validation and testing with their tracks drawn on them.

    They go to each of the visualiser's backends, which by default is ``vis_data/vis_image/`` in the run's
    dated folder. With several ranks, only the first one's videos are drawn.

    Example:
        >>> default_hooks = dict(visualization=dict(draw=True, interval=100))

    Args:
        draw: Whether to draw at all.
        interval: Frames from one picture to the next in a video.
    """

    def __init__(self, draw: bool = True, interval: int = 30) -> None:
        self.draw, self.interval = draw, interval

    def _after_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None, mode: str = 'train'
    ) -> None:
        if mode == 'train' or not (self.draw and is_main_process()):
            return
        classes = getattr(runner, f'{mode}_evaluator').dataset_meta['classes']
        step = runner.message_hub.get_info('iter', -1) + 1
        for frame in (frame for sample in outputs for frame in sample.video_data_samples):
            if frame.frame_id % self.interval == 0:
                picture = TrackPainter(classes).draw(read_image(Path(frame.img_path)), tracks_of(frame))
                name = f'{mode}_{frame.sequence}_{frame.frame + 1:06d}'
                runner.visualizer.add_image(name, picture[..., ::-1].copy(), step)  # as RGB
