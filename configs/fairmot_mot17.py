_base_ = '_base_/fairmot.py'
