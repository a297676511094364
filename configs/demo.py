# What `mmlt demo` trains: a small FairMOT with SVA and Group Softmax, from random weights.
_base_ = '_base_/fairmot_recommended.py'

model = dict(
    input_size=(224, 128),
    backbone=dict(name='resnet10t', out_indices=(1, 2, 3), pretrained=None, frozen_stages=0),
    neck=dict(out_channels=32),
    head=dict(in_channels=32, embed_dim=32, max_detections=24),
    reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=2, embed_dim=32, max_identities=64),
)
train_cfg = dict(max_epochs=3)
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        roots=['plaza'],
        split='first-half',
        sva=dict(
            type='TailTrajectoryContinuation',
            tail_threshold=28,
            segmenter=dict(type='grabcut', resolution=48),
        ),
    ),
)
_base_.train_dataloader.dataset.pipeline[1].update(crop=(96, 96))
val_cfg = val_dataloader = val_evaluator = None
test_dataloader = dict(num_workers=0, dataset=dict(roots=['plaza'], split='second-half'))
