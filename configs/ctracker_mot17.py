_base_ = '_base_/ctracker.py'
