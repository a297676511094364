# The plain light FairMOT with the paper's Group Softmax.
_base_ = 'fairmot_plain_light.py'

model = dict(reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=3, others=True))
