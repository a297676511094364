# GrabCut stands in for SAM, which takes seconds a frame on a CPU.
_base_ = '../fairmot_light.py'

train_dataloader = dict(
    dataset=dict(
        sva=dict(
            type='TailTrajectoryContinuation',
            tail_threshold='auto',
            segmenter=dict(type='grabcut'),
        )
    )
)
