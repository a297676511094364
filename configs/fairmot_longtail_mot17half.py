_base_ = 'ablation/fairmot_sva_dva_mot17half.py'

model = dict(reid_head=dict(type='GroupSoftmaxReIDHead', num_groups=3))
