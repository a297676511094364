# What all trackers share: hooks, loaders and scoring. The data is MOT17, which configs replace by `roots`.
default_scope = 'mmlt'
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=True, mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0))
model_wrapper_cfg = dict(
    type='mmlt.AnyDeviceDataParallel', broadcast_buffers=False, gradient_as_bucket_view=True
)
default_hooks = dict(
    runtime_info=dict(type='LossLoggingHook'),
    checkpoint=dict(type='SafeCheckpointHook', interval=1, save_best='mot/HOTA', rule='greater'),
    logger=dict(type='LoggerHook', interval=50),
    device=dict(type='DeviceHook'),
    dataset=dict(type='DatasetHook'),
    identity=dict(type='IdentityHook'),
    buffers=dict(type='ShareBuffersHook'),
    compile=dict(type='CompileHook'),
    progress=dict(type='ProgressHook'),
    visualization=dict(type='TrackPicturesHook', draw=False, interval=30),
)

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=30, val_interval=10)
train_dataloader = dict(
    num_workers=12,
    sampler=dict(type='SeededSampler'),
    dataset=dict(type='MOTDataset', data_root='data', roots=['MOT17/train']),
)

# If the test set has only training videos, and training has no split, this much of each is kept for testing.
hold_out = 0.2

# Validation and testing score only frames that are new to the model. With none, there is no validation.
val_dataloader = dict(
    batch_size=16,
    num_workers=12,
    sampler=dict(type='VideoSampler'),
    dataset=dict(
        type='MOTDataset',
        data_root='data',
        roots=['MOT17/train'],
        split='second-half',
        pipeline=[dict(type='LoadFrames'), dict(type='LetterboxFrames'), dict(type='PackFrames')],
        test_mode=True,
    ),
)
# Testing packs test/ for submission, if it is there, and otherwise scores what was held out of train/.
test_dataloader = {
    **val_dataloader,
    'dataset': {**val_dataloader['dataset'], 'roots': ['MOT17'], 'split': 'all'},
}
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
val_evaluator = dict(type='MOTMetric')
test_evaluator = dict(type='MOTMetric')
