default_hooks = dict(
    buffers=dict(type='ShareBuffersHook'),
    checkpoint=dict(
        interval=1,
        rule='greater',
        save_best='mot/HOTA',
        type='SafeCheckpointHook'),
    compile=dict(type='CompileHook'),
    dataset=dict(type='DatasetHook'),
    identity=dict(type='IdentityHook'),
    logger=dict(interval=50, type='LoggerHook'),
    progress=dict(type='ProgressHook'))
default_scope = 'mmlt'
env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0))
experiment_name = 'mmlt_be2eeb63'
launcher = 'none'
model = dict(
    association=dict(score_threshold=0.3, type='jde'),
    backbone=dict(
        name='test_byobnet',
        out_indices=(1, ),
        pretrained=None,
        type='TimmBackbone'),
    classes=(
        'person',
        'cart',
    ),
    head=dict(
        embed_dim=8,
        heatmap_bias=-4.6,
        hidden_channels=12,
        in_channels=12,
        max_detections=20,
        type='IoUCenterHead'),
    input_size=(
        128,
        96,
    ),
    neck=dict(in_channels=(32, ), out_channels=12, type='TopDownNeck'),
    reid_head=dict(
        embed_dim=8,
        max_identities=16,
        num_groups=2,
        type='GroupSoftmaxReIDHead'),
    type='FairMOT')
model_wrapper_cfg = dict(
    broadcast_buffers=False,
    gradient_as_bucket_view=True,
    type='mmlt.AnyDeviceDataParallel')
optim_wrapper = dict(
    optimizer=dict(fused=True, lr=0.02, type='AdamW', weight_decay=0.05),
    type='MixedPrecision')
param_scheduler = [
    dict(by_epoch=False, end=30, start_factor=0.1, type='LinearLR'),
    dict(
        convert_to_iter_based=True,
        eta_min_ratio=0.02,
        type='CosineAnnealingLR'),
]
randomness = dict(seed=0)
test_cfg = dict(type='TestLoop')
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        data_root='data',
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='LetterboxFrames'),
            dict(type='PackFrames'),
        ],
        roots=[
            '.',
        ],
        split='all',
        test_mode=True,
        type='MOTDataset'),
    num_workers=0,
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(type='VideoSampler'))
test_evaluator = dict(type='MOTMetric')
train_cfg = dict(max_epochs=60, type='EpochBasedTrainLoop', val_interval=10)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        data_root='data',
        pipeline=[
            dict(type='LoadFrames'),
            dict(type='RandomWarp'),
            dict(type='ColorGain'),
            dict(type='PackFrames'),
        ],
        roots=[
            '.',
        ],
        sva=dict(
            camera='stationary',
            segmenter=dict(type='grabcut'),
            tail_threshold=5,
            type='TailTrajectoryContinuation'),
        type='MOTDataset'),
    num_workers=0,
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(type='SeededSampler'))
val_cfg = None
val_dataloader = None
val_evaluator = None
work_dir = 'run'
