_base_ = '_base_/cstrack.py'
