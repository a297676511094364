# The recommended recipe at full size, on the half split of the mini set.
_base_ = ['_base_/fairmot_recommended.py', '_base_/mini.py']

train_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='first-half'))
val_dataloader = dict(dataset=dict(roots=_base_.mini_roots))
test_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='second-half'))
