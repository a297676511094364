# FairMOT with DVA, on the half split of the mini set.
_base_ = '../fairmot_mini.py'

train_dataloader = dict(dataset=dict(dva=dict(type='DiffusionBackgroundStyle', original_probability=0.9)))
