# SVA as the paper has it: no source is skipped, and pastes go on top of everything.
_base_ = 'fairmot_sva_light.py'

train_dataloader = dict(dataset=dict(sva=dict(filtered=False)))
