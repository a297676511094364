# CSTrack as published, but from random weights: the paper's COCO weights are YOLOv5's, which we do not use.
_base_ = 'runtime.py'

model = dict(
    type='CSTrack',
    classes=('pedestrian',),
    input_size=(1088, 608),
    data_preprocessor=dict(type='FramePreprocessor', mean=(0, 0, 0), std=(255, 255, 255)),
    backbone=dict(type='CSPBackbone'),
    neck=dict(type='CSTrackNeck', in_channels=(256, 512, 1024), width=256),
    head=dict(type='CSTrackHead', width=256, embed_dim=512),
    reid_head=dict(type='SoftmaxReIDHead', embed_dim=512, bias=False),
    loss_scale=64,  # images in an update
    suppression=dict(type='diou', iou_threshold=0.6),
    association=dict(
        type='jde', score_threshold=0.5, min_area=100, max_aspect=0.6, confirm_first_frame=False
    ),
)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='RandomWarp', degrees=0, scale=(1, 1), shift=0, shear=0, clip=True),
            dict(type='ColorGain', hue=0.015, saturation=0.5, value=0.4),
            dict(type='PackFrames'),
        ]
    ),
)
optim_wrapper = dict(
    type='MixedPrecision',
    optimizer=dict(type='SGD', lr=0.005, momentum=0.95, nesterov=True, weight_decay=5e-4),
    paramwise_cfg=dict(bias_decay_mult=0, norm_decay_mult=0),
    accumulative_counts=8,
)
images_per_update = 64  # With more GPUs or larger batches, fewer are accumulated, and the EMAHook follows.
auto_scale_lr = dict(enable=False, base_batch_size=8)
param_scheduler = [dict(type='MultiStepLR', milestones=[20], gamma=0.1)]
custom_hooks = [
    dict(type='WarmupHook'),
    # The decay after t updates is 0.9999 (1 - exp(-t / 2000)). The hook counts iterations, 8 an update.
    dict(
        type='EMAHook',
        ema_type='mmdet.ExpMomentumEMA',
        momentum=1e-4,
        gamma=8 * 2000,
        interval=8,
        update_buffers=True,
    ),
]
