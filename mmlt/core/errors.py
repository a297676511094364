"""The error that users can act on, and help with the wording of its messages."""

from collections.abc import Iterable


class MmltError(Exception):
    """Bad input or set-up. The message names the cause and the remedy; commands print it alone."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first few ``names``, for a message."""
    names = list(names)
    rest = f' and {len(names) - most} more' if len(names) > most else ''
    return ', '.join(map(str, names[:most])) + rest


def first_line(error: Exception) -> str:
    """The gist of a library's error, whose other lines are advice that does not apply to mmlt."""
    return str(error).strip().partition('\n')[0].removesuffix('.')
