# FairMOT as published, on MOT17.
_base_ = '_base_/fairmot.py'
