"""Inference in PyTorch: the one path behind validation, the Python API and ``mmlt track``."""
