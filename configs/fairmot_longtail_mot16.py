# The long-tail paper's full method, at its settings for MOT16.
_base_ = 'fairmot_gs_mot16.py'

train_dataloader = dict(
    dataset=dict(
        sva=dict(type='TailTrajectoryContinuation', tail_threshold=120),
        dva=dict(type='DiffusionBackgroundStyle', original_probability=0.9),
    )
)
