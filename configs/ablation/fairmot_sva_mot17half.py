# FairMOT with SVA, on the half split of MOT17.
_base_ = '../fairmot_mot17half.py'

train_dataloader = dict(dataset=dict(sva=dict(type='TailTrajectoryContinuation', tail_threshold=120)))
