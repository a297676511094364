# CTracker with SVA and DVA, at FairMOT's settings. It has no identity classifier, so no Group Softmax.
_base_ = 'ctracker_mot17.py'

train_dataloader = dict(
    dataset=dict(
        sva=dict(type='TailTrajectoryContinuation', tail_threshold=120),
        dva=dict(type='DiffusionBackgroundStyle', original_probability=0.9),
    )
)
