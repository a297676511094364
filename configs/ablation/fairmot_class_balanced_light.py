# The light FairMOT with class-balanced loss.
_base_ = '../fairmot_light.py'

model = dict(reid_head=dict(loss=dict(type='ClassBalancedIdentityLoss')))
