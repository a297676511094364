# The light FairMOT with Group Softmax.
_base_ = '../fairmot_light.py'

model = dict(reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=3))
