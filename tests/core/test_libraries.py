import os
import subprocess
import sys

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers

from mmlt.core.libraries import configure_libraries


@pytest.fixture(autouse=True)
def hub_imported_first(monkeypatch):
    """The hub's client as it is when a program has imported it, or MMEngine, before mmlt."""
    monkeypatch.delenv('HF_HUB_DISABLE_TELEMETRY')
    monkeypatch.setattr(constants, 'HF_HUB_DISABLE_TELEMETRY', False)
    for name, seconds in ('HF_HUB_ETAG_TIMEOUT', 1_500_000_000), ('HF_HUB_DOWNLOAD_TIMEOUT', 300):
        monkeypatch.setenv(name, str(seconds))
        monkeypatch.setattr(constants, name, seconds)


def test_only_a_timeout_that_the_hubs_client_cannot_take_is_shortened():
    configure_libraries()
    assert int(os.environ['HF_HUB_ETAG_TIMEOUT']) == constants.HF_HUB_ETAG_TIMEOUT
    assert 86400 < constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000  # epoll's 32-bit milliseconds
    assert constants.HF_HUB_DOWNLOAD_TIMEOUT == int(os.environ['HF_HUB_DOWNLOAD_TIMEOUT']) == 300


def test_requests_to_the_hub_stop_describing_the_machine():
    described = build_hf_headers()['user-agent']
    configure_libraries()
    assert len(build_hf_headers()['user-agent']) < len(described)


def test_so_do_those_of_diffusers_which_keeps_a_copy_of_the_setting(monkeypatch):
    from diffusers.utils import hub_utils

    monkeypatch.setattr(hub_utils, 'HF_HUB_DISABLE_TELEMETRY', False)
    configure_libraries()
    assert 'torch' not in hub_utils.http_user_agent()


def test_importing_the_registry_is_enough():
    script = "import os, mmlt.registry; print(os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, '-c', script], text=True).strip() == '1'


def test_a_user_who_asks_for_telemetry_keeps_it(monkeypatch):
    monkeypatch.setenv('HF_HUB_DISABLE_TELEMETRY', '0')
    configure_libraries()
    assert not constants.HF_HUB_DISABLE_TELEMETRY
