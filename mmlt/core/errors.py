"""The error that users can act on."""


class MmltError(Exception):
    """Bad input or set-up. The message names the cause and the remedy; commands print it alone."""
