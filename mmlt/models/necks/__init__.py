"""Necks, which merge the stages of a backbone."""

from mmlt.models.necks.dla_up import DLAUp as DLAUp
