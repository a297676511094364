# The light FairMOT with SVA and Group Softmax.
_base_ = 'fairmot_sva_light.py'

model = dict(reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=3))
