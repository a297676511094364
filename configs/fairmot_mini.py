# FairMOT on the half split of the mini set, from random weights.
_base_ = ['_base_/fairmot.py', '_base_/mini.py']

model = dict(backbone=dict(pretrained=None))
train_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='first-half'))
val_dataloader = dict(dataset=dict(roots=_base_.mini_roots))
test_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='second-half'))
