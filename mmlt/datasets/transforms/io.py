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
    'time',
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
        for sample in frames_of(results):
            sample['img'] = read_image(Path(sample['img_path']))
            sample['img_shape'] = sample['ori_shape'] = sample['img'].shape[:2]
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
        samples = frames_of(results)
        images = torch.from_numpy(np.stack([sample['img'] for sample in samples]))
        # Filled afterwards, because mmdet's setter formats all that it is given as text.
        clip = TrackDataSample(video_data_samples=[DetDataSample() for _ in samples])
        for packed, sample in zip(clip.video_data_samples, samples, strict=True):
            packed.set_metainfo({key: sample[key] for key in META_KEYS if key in sample})
            if 'gt_bboxes' in sample:
                packed.gt_instances = InstanceData(
                    bboxes=torch.from_numpy(sample['gt_bboxes']),
                    labels=torch.from_numpy(sample['gt_bboxes_labels']),
                    instances_ids=torch.from_numpy(sample['gt_instances_ids']),
                )
        return {'inputs': images.movedim(-1, 1), 'data_samples': clip}
