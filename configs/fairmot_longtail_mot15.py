# The long-tail paper's full method, at its settings for MOT15.
_base_ = 'fairmot_gs_mot15.py'

train_dataloader = dict(
    dataset=dict(
        sva=dict(type='TailTrajectoryContinuation', tail_threshold=15),
        dva=dict(type='DiffusionBackgroundStyle', original_probability=0.8),
    )
)
