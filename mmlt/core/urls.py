"""Keeping the secrets in URLs out of messages and files."""

import hmac
import os
import re
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from mmlt.core.files import cache_dir

# One slash is enough, because that is how a URL looks when it is mistyped or has been through `Path`.
# A scheme has at least two letters, unlike a Windows drive.
_SCHEME = r'[A-Za-z][A-Za-z0-9+.-]+:/{1,2}'
_HOST = r'([\w.-]*|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?'
_PUNCTUATION = '\'".,:;)]}'


def is_url(text: object) -> bool:
    """Whether ``text`` begins like a URL, perhaps a mistyped one."""
    return re.match(_SCHEME, str(text)) is not None


def may_hold_secret(text: str) -> bool:
    """Whether ``text`` has a password or a query, as even a URL with a mistyped or missing scheme does."""
    without_drive = re.sub(r'^[A-Za-z]:[\\/]', '', text)
    return re.search(r':.*@|[?&]\w+=', without_drive, re.DOTALL) is not None


def public_url(url: str) -> str:
    """The scheme and the host. Any other part may hold a secret, even the path."""
    scheme, _, rest = url.partition(':')
    rest = rest.lstrip('/')
    authority = re.split('[/?#]', rest)[0]
    host = authority.rpartition('@')[2]
    # With an @ further on, or none before the host, there is no telling where a password ends.
    is_sure = '@' not in rest[len(authority) :] and re.fullmatch(_HOST, host)
    return f'{scheme}://{host if is_sure else "stream"}'


def redact(text: str) -> str:
    """Cut each URL in ``text`` that has a user, a password or a query down to its `public_url`.

    Example:
        >>> redact('Cannot open rtsp://admin:1234@camera.local/live.')
        'Cannot open rtsp://camera.local.'
    """

    def shorten(found: re.Match[str]) -> str:
        word = found[0].rstrip(_PUNCTUATION)
        punctuation = found[0][len(word) :]
        if (url := re.search(rf'\b{_SCHEME}.*', word)) and re.search('[@?&]', url[0]):
            before = word[: url.start()]
            return ('' if may_hold_secret(before) else before) + public_url(url[0]) + punctuation
        return '<address>' + punctuation if may_hold_secret(word.lstrip('\'"(')) else found[0]

    return re.sub(r'\S+', shorten, text)


def url_identity(url: str) -> str:
    """The `public_url`, and a digest that tells the URL from others of that host.

    A plain digest would let its readers test guesses at a password in the path or the query. So this one is
    keyed with random bytes that stay in the cache folder.
    """
    without_user = re.sub('(?<=://)[^/?#]*@', '', url, count=1)
    digest = hmac.digest(_digest_key(cache_dir() / 'url-key'), os.fsencode(without_user), 'sha256')
    return f'{public_url(url)} #{digest.hex()[:8]}'


@cache
def _digest_key(path: Path) -> bytes:
    """The key in a file that is made on first use. If it cannot be, the key lasts as long as the process."""
    key = os.urandom(32)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, 'xb', opener=partial(os.open, mode=0o600)) as file:
            file.write(key)
    with suppress(OSError):
        return path.read_bytes() or key
    return key
