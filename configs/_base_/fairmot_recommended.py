# The recommended recipe. docs/evidence.md shows what each part of it gains.
_base_ = 'fairmot.py'

model = dict(
    backbone=dict(name='resnet18', pretrained='timm/resnet18.a1_in1k'),
    neck=dict(type='TopDownNeck'),
    head=dict(type='IoUCenterHead', hidden_channels=64, heatmap_bias=-4.6),
    appearance_head=dict(type='AppearanceHead'),
    association=dict(_delete_=True, type='fusion', score_threshold=0.45),
)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=3e-3, weight_decay=0.05, fused=True))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.02, convert_to_iter_based=True),
]
