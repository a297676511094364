# The light FairMOT with triplet loss.
_base_ = '../fairmot_light.py'

model = dict(reid_head=dict(loss=dict(type='TripletIdentityLoss')))
