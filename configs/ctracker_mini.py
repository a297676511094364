# CTracker on the half split of the mini set, for as many epochs as the other trackers get.
_base_ = ['_base_/ctracker.py', '_base_/mini.py']

model = dict(
    backbone=dict(pretrained='timm/resnet50.a1_in1k'),
    head=dict(scales=(47, 80, 148, 292, 542), aspect=2.78),  # mmlt anchors data --split first-half
)
train_cfg = dict(max_epochs=30)
train_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='first-half'))
val_dataloader = dict(dataset=dict(roots=_base_.mini_roots))
test_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='second-half'))
