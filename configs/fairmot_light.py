# The recommended recipe on the mini set, small enough to train on a CPU in minutes.
_base_ = ['_base_/fairmot_recommended.py', '_base_/mini.py']

model = dict(input_size=(384, 224))
train_cfg = dict(max_epochs=2)
train_dataloader = dict(batch_size=8, dataset=dict(roots=_base_.mini_roots, split='first-half'))
val_dataloader = dict(dataset=dict(roots=_base_.mini_roots))
test_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='second-half'))
