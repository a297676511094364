# The light FairMOT with no appearance head: its embedding is read at the box's centre, as published.
_base_ = '../fairmot_light.py'

model = dict(appearance_head=None)
