# A FairMOT that trains in seconds, and is trained and scored on all that --data-root holds.
_base_ = '../configs/_base_/fairmot_recommended.py'

model = dict(
    input_size=(160, 96),
    backbone=dict(name='test_resnet', out_indices=(1, 2), pretrained=None),
    neck=dict(in_channels=(32, 48), out_channels=32),
    head=dict(in_channels=32, hidden_channels=32, embed_dim=16, max_detections=24),
    reid_head=dict(embed_dim=16, max_identities=128),
    association=dict(score_threshold=0.35),
)
optim_wrapper = dict(optimizer=dict(lr=5e-3))
hold_out = 0
val_evaluator = dict(include_seen=True)
test_evaluator = dict(include_seen=True)
train_cfg = dict(max_epochs=1, val_interval=100)
train_dataloader = dict(batch_size=4, num_workers=0, dataset=dict(roots=['.']))
val_dataloader = dict(num_workers=0, dataset=dict(roots=['.']))
test_dataloader = dict(num_workers=0, dataset=dict(roots=['.']))
