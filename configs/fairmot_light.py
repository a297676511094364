# The recommended recipe on the mini set, small enough to train on a CPU in minutes.
_base_ = 'fairmot_recommended_mini.py'

model = dict(input_size=(384, 224), head=dict(max_detections=128))
train_cfg = dict(max_epochs=2)
train_dataloader = dict(batch_size=8)
auto_scale_lr = dict(base_batch_size=8)
