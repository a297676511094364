# CTracker as published, on MOT16.
_base_ = '_base_/ctracker.py'

train_dataloader = dict(dataset=dict(roots=['MOT16/train']))
val_dataloader = dict(dataset=dict(roots=['MOT16/train']))
test_dataloader = dict(dataset=dict(roots=['MOT16']))
