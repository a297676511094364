"""Writes a synthetic crowd with as many identities as MOT20, to ablate identity losses at that scale.

Usage: ``python -m benchmarks.crowd DIR``. docs/evidence.md has the ablation.

The figures are drawn, not filmed. So that colour alone does not name them, their clothes come from a small
palette, carry patterns, and change with the light from place to place.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

SIZE = 384, 224
FPS = 4
_SPRITE = 16, 40  # width and height


@dataclass(frozen=True)
class Figure:
    """One identity.

    Attributes:
        sprite: (h, w, 4) its colours and its opacity, from 0 to 255.
        first: The frame in which it appears.
        feet: (T, 2) where it stands from then on.
    """

    sprite: np.ndarray
    first: int
    feet: np.ndarray

    def box(self, frame: int) -> tuple[int, int, int, int]:
        """Left, top, width and height. It is larger when it is nearer."""
        x, y = self.feet[frame - self.first]
        height = round(22 + 0.1 * y)
        width = round(0.4 * height)
        return round(x - width / 2), round(y - height), width, height


def write_crowd(folder: Path, videos: int = 4, frames: int = 400, identities: int = 640) -> None:
    """Write some sequences in MOTChallenge's layout, each with this many frames and identities."""
    rng = np.random.default_rng(0)
    palette = rng.uniform(20, 220, (24, 1)) + rng.normal(0, 25, (24, 3))
    for video in range(videos):
        figures = [_figure(rng, palette, frames) for _ in range(identities)]
        _write_video(folder / f'crowd-{video + 1}', rng, figures, frames)


def _figure(rng: np.random.Generator, palette: np.ndarray, frames: int) -> Figure:
    length = int(np.clip(rng.lognormal(2.5, 1.0), 3, frames))  # a median of 12, and a few of hundreds
    low, high = (12, 30), np.subtract(SIZE, (12, 1))
    start = rng.uniform(low, high)
    stop = np.clip(start + rng.normal(0, (2.5, 1)) * length, low, high)
    first = int(rng.integers(frames - length + 1))
    return Figure(_sprite(rng, palette), first, np.linspace(start, stop, length))


def _sprite(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    top, trim, trousers, hair = palette[rng.integers(len(palette), size=4)]
    rows, columns = np.mgrid[: _SPRITE[1], : _SPRITE[0]]
    across, down = rng.integers(0, 2, 2)  # plain, striped either way, or checked
    is_trim = (across * columns // 3 + down * rows // 3) % 2 == 1
    off_centre = np.abs(columns - 7.5)
    parts = [
        ((rows < 7) & (off_centre < 3), hair),
        ((rows >= 7) & (rows < 22) & (off_centre < 7) & is_trim, trim),
        ((rows >= 7) & (rows < 22) & (off_centre < 7) & ~is_trim, top),
        ((rows >= 22) & (off_centre > 1) & (off_centre < 6), trousers),
    ]
    sprite = np.zeros((*rows.shape, 4), np.float32)
    for part, colour in parts:
        sprite[part] = *colour, 255
    return sprite


def _write_video(folder: Path, rng: np.random.Generator, figures: list[Figure], frames: int) -> None:
    ground = cv2.resize(rng.normal(rng.uniform(90, 170, 3), 12, (14, 24, 3)), SIZE)
    light = cv2.resize(rng.uniform(0.6, 1.2, (4, 6, 1)) + rng.normal(0, 0.05, (4, 6, 3)), SIZE)
    for part in 'img1', 'gt':
        (folder / part).mkdir(parents=True)
    rows = []
    for frame in range(frames):
        present = {i: f.box(frame) for i, f in enumerate(figures) if 0 <= frame - f.first < len(f.feet)}
        image, owner, areas = ground.copy(), np.full(SIZE[::-1], -1), {}
        for i in sorted(present, key=lambda i: present[i][1] + present[i][3]):
            left, top, width, height = present[i]
            sprite = cv2.resize(figures[i].sprite, (width, height), interpolation=cv2.INTER_NEAREST)
            window, covered = np.s_[top : top + height, left : left + width], sprite[..., 3] > 0
            image[window][covered], owner[window][covered] = sprite[covered, :3], i
            areas[i] = covered.sum()
        in_view = np.bincount(owner[owner >= 0], minlength=len(figures))
        for i, (left, top, width, height) in present.items():
            rows.append((frame + 1, i + 1, left + 1, top + 1, width, height, 1, 1, in_view[i] / areas[i]))
        lit = cv2.GaussianBlur(image * light, (3, 3), 0) + rng.normal(0, 4, image.shape)
        cv2.imwrite(str(folder / 'img1' / f'{frame + 1:06d}.jpg'), lit.clip(0, 255).astype(np.uint8))
    np.savetxt(folder / 'gt' / 'gt.txt', rows, '%d,' * 8 + '%.2f')
    info = dict(name=folder.name, frameRate=FPS, seqLength=frames, imWidth=SIZE[0], imHeight=SIZE[1])
    (folder / 'seqinfo.ini').write_text('[Sequence]\n' + ''.join(f'{k}={v}\n' for k, v in info.items()))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path)
    write_crowd(parser.parse_args().folder)
