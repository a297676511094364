"""The trackers."""

from mmlt.models.mot.fairmot import FairMOT as FairMOT
