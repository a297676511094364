"""Keeping the secrets in URLs out of messages and files."""

import re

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
