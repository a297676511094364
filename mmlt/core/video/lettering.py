"""Captions in any script, from the fonts that the computer has."""

import logging
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

logger = logging.getLogger(__name__)

Colour = tuple[int, ...]

_MAX_CHARACTERS = 80


@lru_cache(maxsize=1024)
def caption_patch(text: str, size: int, colour: Colour) -> np.ndarray:
    """A BGR image of one line of ``text``, ``size`` pixels tall, in black or white on ``colour``."""
    path, legible = _font_for(' '.join(text.split())[-_MAX_CHARACTERS:])
    font = _load(path, size)
    margin = size // 6
    patch = Image.new('RGB', (round(font.getlength(legible)) + 2 * margin, size + 2 * margin), colour)
    blue, green, red = colour
    is_light = 0.114 * blue + 0.587 * green + 0.299 * red > 110
    ImageDraw.Draw(patch).text(
        (margin, patch.height / 2), legible, 'black' if is_light else 'white', font, 'lm'
    )
    return np.asarray(patch)


def _font_for(text: str) -> tuple[Path, str]:
    return _default_font(), text


@cache
def _default_font() -> Path:
    """DejaVu Sans, from Matplotlib, which takes too long to import."""
    spec = find_spec('matplotlib')
    assert spec and spec.origin
    return Path(spec.origin).parent / 'mpl-data' / 'fonts' / 'ttf' / 'DejaVuSans.ttf'


@cache
def _load(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)
