# FairMOT as published, on MOT15.
_base_ = '_base_/fairmot.py'

model = dict(association=dict(score_threshold=0.3))
train_dataloader = dict(dataset=dict(roots=['MOT15/train']))
val_dataloader = dict(dataset=dict(roots=['MOT15/train']))
test_dataloader = dict(dataset=dict(roots=['MOT15']))
