# mmdet's own ByteTrack, with SVA and DVA in front of its pipeline and mmlt's metric behind it.
_base_ = 'mmdet::bytetrack/bytetrack_yolox_x_8xb4-80e_crowdhuman-mot17halftrain_test-mot17halfval.py'

custom_imports = dict(imports=['mmlt.datasets', 'mmlt.engine', 'mmlt.evaluation'])
randomness = dict(seed=0)
model_wrapper_cfg = dict(type='mmlt.AnyDeviceDataParallel', broadcast_buffers=False)
default_hooks = dict(
    checkpoint=dict(type='mmlt.SafeCheckpointHook'),
    dataset=dict(type='mmlt.DatasetHook'),
    progress=dict(type='mmlt.ProgressHook'),
)
optim_wrapper = dict(type='mmlt.MixedPrecision')

train_dataloader = dict(
    dataset=dict(
        dataset=dict(
            _delete_=True,
            type='mmlt.MOTDataset',
            data_root='data',
            roots=['MOT17/train'],
            split='first-half',
            pipeline=[dict(type='mmlt.LoadFrames'), dict(type='mmlt.ToDetectionSample')],
            sva=dict(type='mmlt.TailTrajectoryContinuation', tail_threshold=120),
            dva=dict(type='mmlt.DiffusionBackgroundStyle', original_probability=0.9),
        )
    )
)
val_dataloader = dict(
    sampler=dict(_delete_=True, type='mmlt.VideoSampler'),
    dataset=dict(
        _delete_=True,
        type='mmlt.MOTDataset',
        data_root='data',
        roots=['MOT17/train'],
        split='second-half',
        pipeline=[
            dict(type='mmlt.LoadFrames'),
            dict(type='mmdet.Resize', scale=_base_.img_scale, keep_ratio=True),
            dict(type='mmdet.Pad', size_divisor=32, pad_val=dict(img=(114, 114, 114))),
            dict(type='mmlt.PackFrames'),
        ],
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(_delete_=True, type='mmlt.MOTMetric')
test_evaluator = val_evaluator
