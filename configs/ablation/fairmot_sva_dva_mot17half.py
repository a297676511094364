# FairMOT with SVA and DVA, on the half split of MOT17.
_base_ = 'fairmot_sva_mot17half.py'

train_dataloader = dict(dataset=dict(dva=dict(type='DiffusionBackgroundStyle', original_probability=0.9)))
