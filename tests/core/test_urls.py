import pytest

from mmlt.core.urls import redact, url_identity


@pytest.mark.parametrize(
    ('text', 'shown'),
    [
        ('Cannot open rtsp://admin:1234@camera.local:554/live.', 'Cannot open rtsp://camera.local:554.'),
        ("load_from='https://host/a.pth?token=1234',", "load_from='https://host',"),
        ("rtsp://admin:12'34@[::1]:554/live", 'rtsp://[::1]:554'),
        ('rtsp:/admin:1234@camera/live does not exist', 'rtsp://camera does not exist'),
        ('rtsp://admin:12/34@camera/live', 'rtsp://stream'),
        ('rtsp://camera/user=admin&password=1234', 'rtsp://camera'),
        ('rtsp//admin:1234@camera/live: no such file', '<address>: no such file'),
        ('camera/video.cgi?pwd=1234', '<address>'),
    ],
)
def test_secrets_are_cut_out(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    'text',
    ['See https://pytorch.org/get-started/.', r'C:\me@work\a.mp4: line 3', 'frames@2x/a.png:12: mAP@50?'],
)
def test_other_text_stays(text):
    assert redact(text) == text


def test_a_digest_cannot_be_made_again_on_another_computer(tmp_path, monkeypatch):
    url, identities = 'http://camera/video?pin=1234', []
    (tmp_path / 'read-only').touch()
    for cache in 'mine', 'mine', 'theirs', 'read-only':
        monkeypatch.setenv('MMLT_CACHE', str(tmp_path / cache))
        identities.append(url_identity(url))
    assert identities[0] == identities[1]
    assert len(set(identities)) == 3
    assert all(identity.startswith('http://camera #') for identity in identities)
