"""Comparing configs over seeds."""
