# Attention ablation: object attention, with an ID branch that stays outside it.
_base_ = 'ctracker_mot16.py'

model = dict(head=dict(attention='object'))
