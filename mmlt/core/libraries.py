"""The environment variables that mmlt sets for the libraries that it loads."""

import os
import sys

_LONGEST_TIMEOUT = 2_000_000  # seconds
_HOLDERS_OF_HUB_SETTINGS = 'huggingface_hub.constants', 'diffusers.utils.hub_utils'


def configure_libraries() -> None:
    """Call this before importing onnxruntime, and before anything is asked of the Hugging Face hub."""
    _disable_telemetry()
    _cap_hub_timeouts()


def _disable_telemetry() -> None:
    os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
    if 'HF_HUB_DISABLE_TELEMETRY' not in os.environ:
        _set_for_hub('HF_HUB_DISABLE_TELEMETRY', True)
    # For a model without safetensors, transformers would post its name to a service that converts it.
    os.environ.setdefault('DISABLE_SAFETENSORS_CONVERSION', '1')


def _cap_hub_timeouts() -> None:
    """People write "no timeout" as a huge number, on which the hub's HTTP client overflows past 24 days."""
    for name in 'HF_HUB_ETAG_TIMEOUT', 'HF_HUB_DOWNLOAD_TIMEOUT':
        if (seconds := os.environ.get(name, '')).isdecimal() and int(seconds) > _LONGEST_TIMEOUT:
            _set_for_hub(name, _LONGEST_TIMEOUT)


def _set_for_hub(name: str, value: int) -> None:
    """The hub's client reads its variables once, and importing MMEngine or timm has it do so."""
    os.environ[name] = str(int(value))
    for module in map(sys.modules.get, _HOLDERS_OF_HUB_SETTINGS):
        if hasattr(module, name):
            setattr(module, name, value)
