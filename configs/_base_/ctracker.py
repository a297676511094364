# Chained-Tracker as published. It trains on crops and tracks at the frames' own resolution.
_base_ = 'runtime.py'

model = dict(
    type='CTracker',
    classes=('pedestrian',),
    input_size=None,
    backbone=dict(
        type='TimmBackbone',
        name='resnet50',
        out_indices=(-3, -2, -1),
        pretrained='timm/resnet50.tv_in1k',
        frozen_bn=True,
    ),
    neck=dict(
        type='mmdet.FPN',
        in_channels=[512, 1024, 2048],
        out_channels=256,
        num_outs=5,
        add_extra_convs='on_input',
        relu_before_extra_convs=True,
        init_cfg=None,  # leaves the convolutions with He's initialisation
    ),
    head=dict(type='CTrackerHead', scales=(38, 86, 112, 156, 328), aspect=2.9),
    suppression=dict(type='soft', sigma=0.5, score_threshold=0.4),
    association=dict(type='chained', score_threshold=0.4),
)
train_cfg = dict(max_epochs=100)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        pair_gap=3,
        min_visibility=0.1,
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='RandomSquareCrop', size=512),
            dict(type='PhotometricJitter'),
            dict(type='PackFrames'),
        ],
    ),
)
val_dataloader = dict(batch_size=4)
test_dataloader = dict(batch_size=4)
optim_wrapper = dict(
    type='MixedPrecision', optimizer=dict(type='Adam', lr=5e-5, fused=True), clip_grad=dict(max_norm=0.1)
)
auto_scale_lr = dict(enable=False, base_batch_size=8)
param_scheduler = [dict(type='ReduceOnPlateauLR', factor=0.1, patience=3)]
custom_hooks = [dict(type='TrainingPlateauHook')]
