"""Keeping the secrets in URLs out of messages and files."""

import hmac
import os
import re
import secrets
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from mmlt.core.files import cache_dir

# One slash is enough, because that is how a URL looks when it is mistyped or has been through `Path`.
# A scheme has at least two letters, unlike a Windows drive.
_SCHEME = r'[A-Za-z][A-Za-z0-9+.-]+:/{1,2}'


def is_url(text: object) -> bool:
    """Whether ``text`` begins like a URL, perhaps a mistyped one."""
    return re.match(_SCHEME, str(text)) is not None


def public_url(url: str) -> str:
    """The scheme and the host. Any other part may hold a secret, even the path."""
    scheme, _, rest = url.partition(':')
    rest = rest.lstrip('/')
    authority = re.split('[/?#]', rest)[0]
    # With an @ further on, there is no telling where a badly escaped password ends.
    host = 'stream' if '@' in rest[len(authority) :] else authority.rpartition('@')[2]
    return f'{scheme}://{host}'


def redact(text: str) -> str:
    """Cut each URL in ``text`` that has a user, a password or a query down to its `public_url`."""

    def shorten(found: re.Match[str]) -> str:
        return public_url(found[0]) if re.search('[@?]', found[0]) else found[0]

    return re.sub(rf'\b{_SCHEME}[^\s\'"]+', shorten, text)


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
    key = secrets.token_bytes(32)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, 'xb', opener=partial(os.open, mode=0o600)) as file:
            file.write(key)
    with suppress(OSError):
        return path.read_bytes() or key
    return key
