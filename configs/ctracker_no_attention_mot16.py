# Attention ablation: no attention and no ID branch.
_base_ = 'ctracker_mot16.py'

model = dict(head=dict(attention='none', verification=False))
