"""The environment variables that mmlt sets for the libraries that it loads."""

import os

_LONGEST_TIMEOUT = 2_000_000  # seconds


def configure_libraries() -> None:
    """Call this before importing onnxruntime or the hub's libraries, which read their variables once."""
    _disable_telemetry()
    _cap_hub_timeouts()


def _disable_telemetry() -> None:
    os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
    os.environ.setdefault('HF_HUB_DISABLE_TELEMETRY', '1')
    # For a model without safetensors, transformers would post its name to a service that converts it.
    os.environ.setdefault('DISABLE_SAFETENSORS_CONVERSION', '1')


def _cap_hub_timeouts() -> None:
    """People write "no timeout" as a huge number, on which the hub's HTTP client overflows past 24 days."""
    for name in 'HF_HUB_ETAG_TIMEOUT', 'HF_HUB_DOWNLOAD_TIMEOUT':
        if (seconds := os.environ.get(name, '')).isdecimal() and int(seconds) > _LONGEST_TIMEOUT:
            os.environ[name] = str(_LONGEST_TIMEOUT)
