"""Necks, which merge the stages of a backbone."""

from mmlt.models.necks.cstrack import CSTrackNeck as CSTrackNeck
from mmlt.models.necks.dla_up import DLAUp as DLAUp
from mmlt.models.necks.top_down import TopDownNeck as TopDownNeck
