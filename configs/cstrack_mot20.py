# CSTrack as published, on MOT20.
_base_ = '_base_/cstrack.py'

model = dict(head=dict(max_detections=6144))  # for crowds of 300 and more
train_dataloader = dict(dataset=dict(roots=['MOT20/train']))
val_dataloader = dict(dataset=dict(roots=['MOT20/train']))
test_dataloader = dict(dataset=dict(roots=['MOT20']))
