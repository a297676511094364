"""Pictures and a clip of what training sees."""

import logging
from collections import abc
from contextlib import ExitStack
from copy import copy
from pathlib import Path

import cv2
import numpy as np
from mmengine.config import Config
from tqdm import tqdm

from mmlt.apis.prepare import training_sets
from mmlt.core.errors import MmltError
from mmlt.core.letterbox import Letterbox
from mmlt.core.outputs import check_output, output
from mmlt.core.sequence import VideoSequence
from mmlt.core.structures import Tracks
from mmlt.core.video import TrackPainter, VideoWriter
from mmlt.datasets import MOTDataset
from mmlt.datasets.transforms.sample import Sample
from mmlt.datasets.transforms.view_augmentation import ViewAugmentation

logger = logging.getLogger(__name__)

_PANEL = (960, 544)
_MARK = (255, 0, 255)  # magenta, which the tracks' paler colours never are
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def preview(
    cfg: Config, out: Path, pictures: int = 3, clip_frames: int = 30, masks: bool = False
) -> list[Path]:
    """Show training frames before SVA and DVA, after them, and as the network gets them.

    What SVA pasted is marked. Only the frames shown are prepared, and DVA is shown on all of them, whatever
    its T_s.

    Example:
        >>> preview(load_config('ablation/fairmot_sva_light'), Path('preview'), masks=True)

    Args:
        cfg: A training config.
        out: The folder to write in.
        pictures: For each sequence that SVA or DVA changes or, with neither, for each sequence.
        clip_frames: Of each such sequence, in ``preview.mp4``. 0 makes no clip.
        masks: Add a panel with the segmenter's masks: the pixels that SVA pastes, or that DVA keeps.

    Returns:
        The files written.
    """
    if min(pictures, clip_frames) < 0 or pictures + clip_frames == 0:
        raise MmltError('Ask for some pictures or clip frames, and for no negative number of either.')
    previews = [_Preview(dataset, cfg, pictures, clip_frames) for dataset in training_sets(cfg)]
    if not previews:
        raise MmltError('The config has no train_dataloader, so there is nothing to preview.')

    shots = [
        (shown, *shot) for shown in previews for shot in sorted(shown.stills | shown.clip, key=_in_order)
    ]
    stills = {
        (sequence, frame): out / f'{sequence.name}-{frame + 1:06d}.jpg'
        for shown, sequence, frame in shots
        if (sequence, frame) in shown.stills
    }
    clip = out / 'preview.mp4'
    clip_source = ', '.join(str(s.path.resolve()) for shown in previews for s in shown.dataset.sequences)
    for (sequence, _), path in stills.items():
        check_output(path, sequence.path)

    with ExitStack() as stack:
        if clip_frames:
            video = stack.enter_context(VideoWriter(stack.enter_context(output(clip, clip_source)), fps=10))
        for shown in previews:
            shown.prepare()
        for shown, sequence, frame in tqdm(shots, desc='preview', unit='frame', disable=None):
            picture = shown.render(sequence, frame, masks)
            if (sequence, frame) in shown.stills:
                with output(stills[sequence, frame], sequence.path) as scratch:
                    cv2.imencode('.jpg', picture)[1].tofile(scratch)
            if (sequence, frame) in shown.clip:
                video.write(picture)
    return [*stills.values(), clip] if clip_frames else list(stills.values())


def _in_order(shot: tuple[VideoSequence, int]) -> tuple[str, int]:
    sequence, frame = shot
    return sequence.name, frame


class _Preview:
    """What to show of one dataset.

    Attributes:
        stills: The (sequence, frame) of each picture, spread evenly over the frames that change.
        clip: Those of the clip, a run from the middle of each sequence's.
    """

    def __init__(self, dataset: MOTDataset, cfg: Config, pictures: int, clip_frames: int) -> None:
        self.dataset = dataset
        self.augmentations = [step for step in dataset.bound_transforms if isinstance(step, ViewAugmentation)]
        self.stills: set[tuple[VideoSequence, int]] = set()
        self.clip: set[tuple[VideoSequence, int]] = set()
        for sequence, frames in self._changed_frames().items():
            count = min(pictures, len(frames))
            self.stills.update(
                (sequence, frames[len(frames) * (2 * i + 1) // (2 * count)]) for i in range(count)
            )
            start = max(0, len(frames) - clip_frames) // 2
            self.clip.update((sequence, frame) for frame in frames[start : start + clip_frames])
        self.prepared: dict[str, set[int]] = {sequence.name: set() for sequence in dataset.sequences}
        for sequence, frame in self.stills | self.clip:
            self.prepared[sequence.name].add(frame)

        # The same dataset on single frames. Unprepared ones that get mixed in go without SVA and DVA.
        self.view = copy(dataset)
        self.view.pair_gap = 0
        self.view.input_size = cfg.get('model', {}).get('input_size') or dataset.input_size
        self.load, *steps = dataset.transforms
        self.view.transforms = [self.load, self._augment, *(s for s in steps if not self._augments(s))]

    def prepare(self) -> None:
        """Make the assets of the frames shown."""
        for augmentation in self.augmentations:
            augmentation.prepare(self.prepared)

    def render(self, sequence: VideoSequence, frame: int, masks: bool) -> np.ndarray:
        """One frame's panels, side by side."""
        first = self.view.starts[self.view.sequences.index(sequence)]
        index = int(first + sequence.training_frames.searchsorted(frame))
        sample = self.load(self.view.get_data_info(index))
        panels = [_titled('before', _with_boxes(sample, sequence))]

        real = len(sample['gt_bboxes'])
        sample = self._augment(sample)
        pasted = sample['gt_bboxes'][real:]  # SVA appends its boxes
        after = _with_boxes(sample, sequence)
        _mark_pastes(after, _in_panel(pasted, sample['img']))
        panels.append(_titled(f'after, with {len(pasted)} pasted' if len(pasted) else 'after', after))
        if masks:
            panels.append(_titled('masks', self._with_masks(sample)))

        packed = self.view[index, index]
        if 'inputs' in packed:  # otherwise a wrapper around the dataset finishes the sample
            panels.append(_titled('network input', _with_boxes(_unpacked(packed), sequence)))
        return np.hstack(panels)

    def _changed_frames(self) -> dict[VideoSequence, list[int]]:
        changed: dict[VideoSequence, set[int]] = {}
        for augmentation in self.augmentations:
            for assets in augmentation.assets.values():
                changed.setdefault(assets.sequence, set()).update(assets.paths)
        if not changed:
            logger.info('Neither SVA nor DVA changes any frame, so before and after are the same.')
            return {sequence: sequence.training_frames.tolist() for sequence in self.dataset.sequences}
        return {sequence: sorted(frames) for sequence, frames in changed.items()}

    def _augment(self, sample: Sample) -> Sample:
        if sample['frame'] in self.prepared[sample['sequence']]:
            for augmentation in self.augmentations:
                if sample['sequence'] in augmentation.assets:
                    augmentation.apply(sample)
        return sample

    def _augments(self, step: object) -> bool:
        """Whether a step of the pipeline is SVA or DVA, or wraps one."""
        return step in self.augmentations or (
            isinstance(step, abc.Iterable) and any(map(self._augments, step))
        )

    def _with_masks(self, sample: Sample) -> np.ndarray:
        """The frame as a panel, dimmed outside the masks, which are outlined."""
        image = sample['img']
        mask = np.zeros(image.shape[:2], bool)
        for augmentation in self.augmentations:
            assets = augmentation.assets.get(sample['sequence'])
            if assets is not None and sample['frame'] in assets.paths:
                mask |= assets.mask(sample['frame'])
        shaded = np.where(mask[..., None], image, image // 4)
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(shaded, outlines, -1, _MARK, max(1, image.shape[1] // _PANEL[0]))
        return Letterbox(image.shape[1::-1], _PANEL).apply(shaded)


def _unpacked(packed: Sample) -> Sample:
    instances = packed['data_samples'][0].gt_instances
    return {
        'img': packed['inputs'][0].movedim(0, -1).numpy(),
        'gt_bboxes': instances.bboxes.numpy(),
        'gt_bboxes_labels': instances.labels.numpy(),
        'gt_instances_ids': instances.instances_ids.numpy(),
    }


def _in_panel(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    letterbox = Letterbox(image.shape[1::-1], _PANEL)
    return boxes * np.tile(letterbox.matrix.diagonal(), 2) + np.tile(letterbox.offset, 2)


def _with_boxes(sample: Sample, sequence: VideoSequence) -> np.ndarray:
    image = sample['img']
    boxes = _in_panel(sample['gt_bboxes'], image)
    tracks = Tracks(boxes, sample['gt_instances_ids'], np.ones(len(boxes)), sample['gt_bboxes_labels'])
    return TrackPainter(sequence.classes).draw(Letterbox(image.shape[1::-1], _PANEL).apply(image), tracks)


def _mark_pastes(panel: np.ndarray, boxes: np.ndarray) -> None:
    for left, top, right, bottom in boxes.round().astype(int).tolist():
        cv2.rectangle(panel, (left - 2, top - 2), (right + 2, bottom + 2), _MARK, 2)
        x, y = np.clip((left - 3, bottom + 3), 0, np.subtract(_PANEL, (52, 16))).tolist()
        cv2.rectangle(panel, (x, y), (x + 52, y + 16), _MARK, cv2.FILLED)
        cv2.putText(panel, 'pasted', (x + 3, y + 12), _FONT, 0.45, (255, 255, 255), 1, cv2.LINE_AA)


def _titled(title: str, panel: np.ndarray) -> np.ndarray:
    panel = cv2.copyMakeBorder(panel, 32, 0, 0, 0, cv2.BORDER_CONSTANT)
    return cv2.putText(panel, title, (8, 23), _FONT, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
