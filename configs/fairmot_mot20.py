# FairMOT as published, on MOT20.
_base_ = '_base_/fairmot.py'

model = dict(association=dict(score_threshold=0.3))
train_dataloader = dict(dataset=dict(roots=['MOT20/train']))
val_dataloader = dict(dataset=dict(roots=['MOT20/train']))
test_dataloader = dict(dataset=dict(roots=['MOT20']))
_base_.train_dataloader.dataset.pipeline[1].clip = True  # as MOT20's boxes are
