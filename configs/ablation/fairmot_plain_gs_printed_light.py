# The plain light FairMOT with Group Softmax as Eq. 6 is printed, with no "others" logit.
_base_ = 'fairmot_plain_light.py'

model = dict(reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=3, others=False))
