# FairMOT as published. The paper starts from CenterNet's COCO weights: `mmlt convert` them and set load_from.
_base_ = 'runtime.py'

model = dict(
    type='FairMOT',
    classes=('pedestrian',),
    input_size=(1088, 608),
    backbone=dict(type='TimmBackbone', name='dla34', pretrained='timm/dla34.in1k'),
    neck=dict(type='DLAUp', in_channels=(64, 128, 256, 512)),
    head=dict(type='CenterHead', in_channels=64, hidden_channels=256, embed_dim=128),
    reid_head=dict(type='SoftmaxReIDHead', embed_dim=128),
    association=dict(type='jde', score_threshold=0.4, min_area=100, max_aspect=1.6),
)
train_dataloader = dict(
    batch_size=12,
    dataset=dict(
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='RandomWarp'),
            dict(type='ColorGain'),
            dict(type='PackFrames'),
        ]
    ),
)
optim_wrapper = dict(type='MixedPrecision', optimizer=dict(type='Adam', lr=1e-4, fused=True))
auto_scale_lr = dict(enable=False, base_batch_size=12)
param_scheduler = [dict(type='MultiStepLR', milestones=[20], gamma=0.1)]
