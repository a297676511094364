"""MOTChallenge's ``seqinfo.ini``."""

import configparser
import math
from pathlib import Path

from mmlt.core.errors import MmltError
from mmlt.core.formats.text import read_text


class SequenceInfo:
    """The keys of a ``seqinfo.ini``, all of them optional, as is the file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._values = _parse(path) if path else {}

    def text(self, key: str) -> str:
        """A value; empty if it is missing."""
        return self._values.get(key.lower(), '').strip('"\'')

    def number(self, key: str) -> float:
        """A value that is not negative; 0 if it is missing. ``30000/1001`` and ``29,97`` are numbers too."""
        numerator, _, denominator = self.text(key).partition('/')
        if key == 'frameRate':
            numerator = numerator.replace(',', '.')
        try:
            value = float(numerator or 0) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            value = math.nan
        if not 0 <= value < math.inf:
            raise MmltError(f'{self.path}: {key} is {self.text(key)!r}. Write a positive number.')
        return value

    def count(self, key: str) -> int:
        """A whole number that is not negative; 0 if it is missing."""
        value = self.number(key)
        if value != int(value):
            raise MmltError(f'{self.path}: {key} is {self.text(key)!r}. Write a whole number.')
        return int(value)


def _parse(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=(';', '#'))
    try:
        parser.read_file(map(str.strip, read_text(path).splitlines()), str(path))
    except configparser.Error as error:
        fault = ' '.join(str(error).split())[:300]
        raise MmltError(f'{path}: {fault}. Write [Sequence], then lines of key=value.') from None
    return {key: value for section in parser.values() for key, value in section.items()}
