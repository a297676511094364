"""Keeping the libraries that mmlt loads from reporting to their makers."""

import os


def disable_telemetry() -> None:
    """Call this before importing onnxruntime or the hub's libraries, which read their switches once."""
    os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
    os.environ.setdefault('HF_HUB_DISABLE_TELEMETRY', '1')
    # For a model without safetensors, transformers would post its name to a service that converts it.
    os.environ.setdefault('DISABLE_SAFETENSORS_CONVERSION', '1')
