# CSTrack's neck and head, narrowed, on a pretrained ResNet-18: a CPU trains it on the mini set in minutes.
_base_ = 'cstrack_mini.py'

model = dict(
    input_size=(384, 224),
    data_preprocessor=dict(_delete_=True, type='FramePreprocessor'),
    backbone=dict(
        type='TimmBackbone', name='resnet18', out_indices=(-3, -2, -1), pretrained='timm/resnet18.a1_in1k'
    ),
    neck=dict(in_channels=(128, 256, 512), width=64, depth=1),
    head=dict(
        width=64,
        embed_dim=128,
        # mmlt anchors data --split first-half --count 9 --input-size 384 224
        anchors=[
            [(6, 14), (9, 25), (12, 32)],
            [(16, 44), (21, 61), (29, 82)],
            [(40, 112), (60, 152), (96, 252)],
        ],
        max_detections=1024,
    ),
    reid_head=dict(embed_dim=128, max_identities=2048),
    suppression=dict(iou_threshold=0.3),
    association=dict(_delete_=True, type='fusion', score_threshold=0.55),
)
train_cfg = dict(max_epochs=2)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='RandomWarp', degrees=0, scale=(0.8, 1.25), shear=0),
            dict(type='ColorGain'),
            dict(type='PackFrames'),
        ]
    ),
)
optim_wrapper = dict(
    _delete_=True, type='MixedPrecision', optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.05, fused=True)
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.02, convert_to_iter_based=True),
]
custom_hooks = []
