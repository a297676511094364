# FairMOT with SVA, on the half split of the mini set.
_base_ = '../fairmot_mini.py'

train_dataloader = dict(
    dataset=dict(sva=dict(type='TailTrajectoryContinuation', tail_threshold={'MOT17-*': 120, '*': 15}))
)
