# The long-tail paper's full method, at its settings for MOT20.
_base_ = 'fairmot_gs_mot20.py'

model = dict(association=dict(score_threshold=0.5))
train_dataloader = dict(
    dataset=dict(
        sva=dict(type='TailTrajectoryContinuation', tail_threshold=1000),
    )
)
