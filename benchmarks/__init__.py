"""Timings of mmlt beside its baselines: ``python -m benchmarks``."""
