import os

from mmlt.core.libraries import configure_libraries


def test_only_a_timeout_that_the_hubs_client_cannot_take_is_shortened(monkeypatch):
    monkeypatch.setenv('HF_HUB_ETAG_TIMEOUT', '1500000000')
    monkeypatch.setenv('HF_HUB_DOWNLOAD_TIMEOUT', '300')
    configure_libraries()
    assert 86400 < int(os.environ['HF_HUB_ETAG_TIMEOUT']) < 2**31 / 1000  # epoll's 32-bit milliseconds
    assert os.environ['HF_HUB_DOWNLOAD_TIMEOUT'] == '300'
