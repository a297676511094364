# The recommended recipe on the half split of MOT17.
_base_ = '_base_/fairmot_recommended.py'

train_dataloader = dict(dataset=dict(split='first-half'))
test_dataloader = dict(dataset=dict(roots=['MOT17/train'], split='second-half'))
