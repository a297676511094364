# FairMOT with class-balanced loss, on the half split of MOT17.
_base_ = '../fairmot_mot17half.py'

model = dict(reid_head=dict(loss=dict(type='ClassBalancedIdentityLoss')))
