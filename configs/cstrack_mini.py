# CSTrack on the half split of the mini set. That is too small to spare updates, so nothing is accumulated.
_base_ = ['_base_/cstrack.py', '_base_/mini.py']

model = dict(loss_scale=8)
optim_wrapper = dict(accumulative_counts=1)
_base_.custom_hooks[1].update(gamma=2000, interval=1)
train_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='first-half'))
val_dataloader = dict(dataset=dict(roots=_base_.mini_roots))
test_dataloader = dict(dataset=dict(roots=_base_.mini_roots, split='second-half'))
