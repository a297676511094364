# CTracker with three levels and short towers on a ResNet-18: a CPU trains it on the mini set in minutes.
_base_ = 'ctracker_mini.py'

model = dict(
    input_size=(384, 224),
    backbone=dict(
        name='resnet18', out_indices=(-4, -3, -2), pretrained='timm/resnet18.a1_in1k', frozen_bn=False
    ),
    neck=dict(
        in_channels=[64, 128, 256],
        out_channels=48,
        num_outs=3,
        norm_cfg=dict(type='BN'),
        act_cfg=dict(type='ReLU'),
    ),
    head=dict(
        in_channels=48,
        width=48,
        depth=2,
        layer_norm=True,
        strides=(4, 8, 16),  # a quarter of each anchor's scale, as published
        # mmlt anchors data --split first-half --count 3 --input-size 384 224
        scales=(16.4, 35.4, 75.4),
        aspect=2.78,
        iou_thresholds=(0.35, 0.45),  # three scales leave wider gaps than five
        max_detections=1024,
    ),
    suppression=dict(sigma=0.1, score_threshold=0.35),
    association=dict(score_threshold=0.35, min_iou=0.2, retention=30),
)
train_cfg = dict(max_epochs=3)
train_dataloader = dict(dataset=dict(pair_gap=1))
# Crops of 160 pixels show people at the scale of tracking, and two cost less than one frame.
_base_.train_dataloader.dataset.pipeline[1].update(
    size=160, side=(0.6, 0.9), min_inside=0.3, max_expansion=1.3
)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=3e-3, weight_decay=0.05, fused=True), clip_grad=None)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.02, convert_to_iter_based=True),
]
custom_hooks = []
