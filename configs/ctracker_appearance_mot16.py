# The appearance variant: chaining adds the cosine of the ID branch's features to the IoU.
_base_ = 'ctracker_mot16.py'

model = dict(head=dict(embeddings=True), association=dict(appearance_weight=0.3))
