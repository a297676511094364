# The plain light FairMOT with logit adjustment.
_base_ = 'fairmot_plain_light.py'

model = dict(reid_head=dict(loss=dict(type='LogitAdjustedIdentityLoss')))
