# The plain light FairMOT with a third of its identity loss, as the control for Group Softmax.
_base_ = 'fairmot_plain_light.py'

model = dict(reid_head=dict(loss_weight=1 / 3))
