"""Losses."""

from mmlt.models.losses import identity as identity
