"""Pictures and a clip of what training sees."""

import logging
from collections import abc
from copy import copy
from pathlib import Path

import cv2
import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from mmlt.apis.prepare import planned_transforms, training_sets
from mmlt.core.errors import MmltError
from mmlt.core.letterbox import Letterbox
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Tracks
from mmlt.core.video import TrackPainter, VideoWriter
from mmlt.datasets import MOTDataset
from mmlt.datasets.transforms.sample import Sample

logger = logging.getLogger(__name__)

_PANEL = (960, 544)


def preview(cfg: Config, out: Path, pictures: int = 3, clip_frames: int = 30) -> list[Path]:
    """Show training frames before SVA and DVA, after them, and as the network gets them.

    Only the frames shown are prepared, and DVA is shown on all of them, whatever its T_s.

    Args:
        cfg: A training config.
        out: The folder to write in.
        pictures: For each sequence that SVA or DVA changes or, with neither, for each sequence.
        clip_frames: Of each such sequence, in ``preview.mp4``. 0 makes no clip.

    Returns:
        The files written.
    """
    if min(pictures, clip_frames) < 0 or pictures + clip_frames == 0:
        raise MmltError('Ask for some pictures or clip frames, and for no negative number of either.')
    previews = [_Preview(dataset, cfg, pictures, clip_frames) for dataset in training_sets(cfg)]
    if not previews:
        raise MmltError('The config has no train_dataloader, so there is nothing to preview.')
    out.mkdir(parents=True, exist_ok=True)
    written = []
    shots = [
        (p, sequence, frame) for p in previews for sequence in p.shown for frame in sorted(p.shown[sequence])
    ]
    with VideoWriter(out / 'preview.mp4', fps=10) as video:
        for source, sequence, frame in tqdm(shots, desc='preview', unit='frame', disable=None):
            picture = source.render(sequence, frame)
            if frame in source.stills[sequence]:
                written.append(out / f'{sequence.name}-{frame + 1:06d}.jpg')
                cv2.imencode('.jpg', picture)[1].tofile(written[-1])
            if frame in source.clips[sequence]:
                video.write(picture)
    return [*written, out / 'preview.mp4'] if clip_frames else written


class _Preview:
    """The frames to show of one dataset, prepared."""

    def __init__(self, dataset: MOTDataset, cfg: Config, pictures: int, clip_frames: int) -> None:
        self.dataset, self.planned = dataset, planned_transforms(dataset)
        assets = [assets for transform in self.planned for assets in transform.assets.values()]
        changed = {
            s: sorted({f for a in assets if a.sequence is s for f in a.paths}) for s in dataset.sequences
        }
        if not any(changed.values()):
            logger.info('Neither SVA nor DVA changes any frame, so before and after are the same.')
            changed = {sequence: list(sequence.frames) for sequence in dataset.sequences}
        self.stills, self.clips, self.shown = {}, {}, {}
        for sequence, frames in changed.items():
            count = min(pictures, len(frames))
            self.stills[sequence] = {frames[len(frames) * (2 * i + 1) // (2 * count)] for i in range(count)}
            self.clips[sequence] = set(frames[max(0, len(frames) - clip_frames) // 2 :][:clip_frames])
            self.shown[sequence] = self.stills[sequence] | self.clips[sequence]
        self.prepared = {sequence.name: frames for sequence, frames in self.shown.items()}
        for transform in self.planned:
            transform.prepare(self.prepared)

        # The same dataset on single frames. Unprepared ones that get mixed in go without SVA and DVA.
        self.view = copy(dataset)
        self.view.pair_gap = 0
        self.view.input_size = cfg.get('model', {}).get('input_size') or dataset.input_size
        self.load, *steps = dataset.transforms
        self.view.transforms = [self.load, self._augment, *(s for s in steps if not self._is_planned(s))]

    def render(self, sequence: VideoSequence, frame: int) -> np.ndarray:
        """One frame's panels, side by side."""
        index = self.view.starts[self.view.sequences.index(sequence)] + frame - sequence.frames.start
        results = self.load(self.view.get_data_info(index))
        panels = [_panel('before', results, sequence), _panel('after', self._augment(results), sequence)]
        sample = self.view[index, index]
        if 'inputs' in sample:  # otherwise a wrapper around the dataset finishes the sample
            instances = sample['data_samples'][0].gt_instances
            packed = {
                'img': sample['inputs'][0].movedim(0, -1).numpy(),
                'gt_bboxes': instances.bboxes.numpy(),
                'gt_bboxes_labels': instances.labels.numpy(),
                'gt_instances_ids': instances.instances_ids.numpy(),
            }
            panels.append(_panel('network input', packed, sequence))
        return np.hstack(panels)

    def _augment(self, results: Sample) -> Sample:
        if results['frame'] in self.prepared[results['sequence']]:
            for transform in self.planned:
                if results['sequence'] in transform.assets:
                    transform.apply(results)
        return results

    def _is_planned(self, step: object) -> bool:
        return step in self.planned or (isinstance(step, abc.Iterable) and any(map(self._is_planned, step)))


def _panel(title: str, frame: Sample, sequence: VideoSequence) -> np.ndarray:
    letterbox = Letterbox(frame['img'].shape[1::-1], _PANEL)
    scale, offset = np.tile(letterbox.matrix.diagonal(), 2), np.tile(letterbox.offset, 2)
    boxes = frame['gt_bboxes'] * scale + offset
    tracks = Tracks(boxes, frame['gt_instances_ids'], np.ones(len(boxes)), frame['gt_bboxes_labels'])
    panel = TrackPainter(sequence.classes).draw(letterbox.apply(frame['img']), tracks)
    panel = cv2.copyMakeBorder(panel, 32, 0, 0, 0, cv2.BORDER_CONSTANT)
    return cv2.putText(panel, title, (8, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
