# Attention ablation: object attention, and no ID branch.
_base_ = 'ctracker_mot16.py'

model = dict(head=dict(attention='object', verification=False))
