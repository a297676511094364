"""The two ends of a pipeline."""

from pathlib import Path

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures import DetDataSample, TrackDataSample
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.structures import InstanceData

from mmlt.core.memory import reuse_large_blocks
from mmlt.core.video.images import read_image
from mmlt.datasets.transforms.sample import Sample, frames_of
from mmlt.registry import TRANSFORMS

META_KEYS = (
    'sequence',
    'frame',
    'frame_id',
    'ori_video_length',
    'fps',
    'img_path',
    'ori_shape',
    'img_shape',
    'scale_factor',
)


@TRANSFORMS.register_module()
class LoadFrames(BaseTransform):
    """Reads the sample's images.

    Added keys: ``img``, ``img_shape``, ``ori_shape``.
    """

    def __init__(self) -> None:
        reuse_large_blocks()

    def transform(self, results: Sample) -> Sample:
        for frame in frames_of(results):
            frame['img'] = read_image(Path(frame['img_path']))
            frame['img_shape'] = frame['ori_shape'] = frame['img'].shape[:2]
        return results


@TRANSFORMS.register_module()
class ToDetectionSample(BaseTransform):
    """Hands a frame over to mmdet's detection transforms, which would not keep identities in step with boxes.

    Added keys: ``gt_ignore_flags``. Modified keys: ``gt_bboxes``. Removed keys: ``gt_instances_ids``,
    ``gt_visibility``.
    """

    def transform(self, results: Sample) -> Sample:
        del results['gt_instances_ids'], results['gt_visibility']
        boxes = HorizontalBoxes(results['gt_bboxes'], dtype=torch.float32)
        return results | {'gt_bboxes': boxes, 'gt_ignore_flags': np.zeros(len(boxes), bool)}


@TRANSFORMS.register_module()
class PackFrames(BaseTransform):
    """Packs ``inputs``, (T, 3, H, W) bytes laid out channels-last, and a `TrackDataSample` of T frames."""

    def transform(self, results: Sample) -> Sample:
        frames = frames_of(results)
        images = torch.from_numpy(np.stack([frame['img'] for frame in frames]))
        # Filled afterwards, because mmdet's setter formats all that it is given as text.
        clip = TrackDataSample(video_data_samples=[DetDataSample() for _ in frames])
        for sample, frame in zip(clip.video_data_samples, frames, strict=True):
            sample.set_metainfo({key: frame[key] for key in META_KEYS if key in frame})
            if 'gt_bboxes' in frame:
                sample.gt_instances = InstanceData(
                    bboxes=torch.from_numpy(frame['gt_bboxes']),
                    labels=torch.from_numpy(frame['gt_bboxes_labels']),
                    instances_ids=torch.from_numpy(frame['gt_instances_ids']),
                )
        return {'inputs': images.movedim(-1, 1), 'data_samples': clip}
