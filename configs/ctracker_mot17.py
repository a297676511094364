# CTracker as published, on MOT17.
_base_ = '_base_/ctracker.py'
