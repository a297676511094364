# FairMOT, trained on the first half of each MOT17 training sequence and scored on the second.
_base_ = '_base_/fairmot.py'

train_dataloader = dict(dataset=dict(split='first-half'))
test_dataloader = dict(dataset=dict(roots=['MOT17/train'], split='second-half'))
