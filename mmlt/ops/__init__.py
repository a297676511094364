"""Operators with a fast form for each device."""
