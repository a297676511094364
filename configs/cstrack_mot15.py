# CSTrack as published, on MOT15.
_base_ = '_base_/cstrack.py'

train_dataloader = dict(dataset=dict(roots=['MOT15/train']))
val_dataloader = dict(dataset=dict(roots=['MOT15/train']))
test_dataloader = dict(dataset=dict(roots=['MOT15']))
