_base_ = '../fairmot_mot17half.py'

model = dict(reid_head=dict(loss=dict(type='FocalIdentityLoss')))
