# The long-tail paper's full method, at its settings for MOT20.
_base_ = 'fairmot_gs_mot20.py'

train_dataloader = dict(
    dataset=dict(
        sva=dict(type='TailTrajectoryContinuation', tail_threshold=1000),
    )
)
