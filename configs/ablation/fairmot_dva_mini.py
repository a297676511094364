_base_ = '../fairmot_mini.py'

train_dataloader = dict(dataset=dict(dva=dict(type='DiffusionBackgroundStyle', original_probability=0.9)))
