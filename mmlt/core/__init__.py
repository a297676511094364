"""Tracking logic on arrays. Nothing here imports torch."""
