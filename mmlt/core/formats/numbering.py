"""Which image each frame number of MOT text means.

MOTChallenge names an image after its frame. CVAT does so too where a name is a number, and otherwise counts
the images in its task's order. Scripts do either. So the names and the rows are weighed together, and where
two readings fit and differ, the user is asked.
"""

import re
from pathlib import Path

import numpy as np

from mmlt.core.errors import MmltError
from mmlt.core.formats.footage import ImageFootage
from mmlt.core.limits import MAX_FRAMES
from mmlt.core.media import natural_order

IMAGE_ORDERS = ('number', 'natural', 'text')
"""Frames are the numbers in the names; or places, with ``img2`` before ``img10``; or with it after."""

_LAST_NUMBER = re.compile(r'(.*?)([0-9]{1,19})([^0-9]*)', re.DOTALL)


class ImageNames:
    """The names of one sequence's images.

    Args:
        folder: Where they are.
        names: One or more paths within it.

    Attributes:
        timestamps: The ascending numbers in the names, if they are too large to be frames.
    """

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder = folder
        stems = [name.rpartition('/')[2].rpartition('.')[0] for name in names]
        self._are_plain_numbers = all(stem.isdecimal() for stem in stems)
        numbers = _numbers_in(stems)
        if numbers is None:
            self._names, self._numbers = sorted(names, key=natural_order), None
        else:
            order = numbers.argsort(kind='stable')
            self._names, self._numbers = [names[place] for place in order], numbers[order]
            if len(twins := np.flatnonzero(np.diff(self._numbers) == 0)):
                self._refuse_twins(int(twins[0]))
        is_huge = self._numbers is not None and self._numbers[-1] > MAX_FRAMES
        self.timestamps = self._numbers if is_huge else None

    def footage(
        self,
        annotated: np.ndarray | None,
        offset: int = 0,
        order: str | None = None,
        stated_length: int = 0,
        from_cvat: bool = False,
    ) -> ImageFootage:
        """Match the images to frames.

        Args:
            annotated: The rows' frames, counted from 0 and with ``offset`` added; None without rows.
            offset: What was added to the rows' numbers.
            order: One of `IMAGE_ORDERS`, if the user has said.
            stated_length: ``seqLength``, if there is one.
            from_cvat: Whether CVAT may have written the rows.
        """
        rows = np.empty(0, np.int64) if annotated is None else np.unique(annotated)
        if order == 'number' and self._numbers is None:
            raise MmltError(f'{self._folder}: the names are not numbered alike. Use another --image-order.')
        if order == 'text':
            return ImageFootage(sorted(self._names), self._folder)
        if order != 'natural' and self._numbers is not None and self.timestamps is None:
            frames = self._numbered_frames(self._numbers, rows, offset, order is not None, stated_length)
            if frames is not None:
                pairs = zip(frames.tolist(), self._names, strict=True)
                return ImageFootage({frame: name for frame, name in pairs if frame >= 0}, self._folder)
        if from_cvat and order is None and len(rows) and not self._are_plain_numbers:
            self._refuse_two_orders()
        footage = ImageFootage(self._names, self._folder)
        footage.timestamps = self.timestamps
        return footage

    def _numbered_frames(
        self, numbers: np.ndarray, rows: np.ndarray, offset: int, insist: bool, stated_length: int
    ) -> np.ndarray | None:
        """The frame that each name states, or None if frames are places instead."""
        count, gaps = len(numbers), np.diff(numbers)
        frames = numbers - min(int(numbers[0]), 1)
        # Evenly spaced names are often every few frames of a video, which the rows then count.
        is_even = (gaps == gaps[:1]).all() and (count > 2 or (gaps == 1).all())
        may_be_places = not insist and stated_length <= count and rows.max(initial=0) < count
        if self._are_plain_numbers:
            if len(rows) and may_be_places and (gaps > 1).any() and np.isin(rows, frames).mean() <= 0.5:
                self._refuse_unless_places(rows, gaps)
                return None
            return self._plain_frames(numbers, rows, offset, insist, stated_length)

        if insist:
            return frames
        if not len(rows):
            return None if numbers[0] > 1 or (is_even and may_be_places) else frames
        if rows[0] < frames[0] or rows[-1] > frames[-1] or (is_even and may_be_places):
            return None
        if not may_be_places or np.isin(rows, frames).all():
            return frames
        self._refuse_unless_places(rows, gaps)
        return None

    def _plain_frames(
        self, numbers: np.ndarray, rows: np.ndarray, offset: int, insist: bool, stated_length: int
    ) -> np.ndarray:
        """The frames of images that are named by their number alone, which may count from 0 or 1."""
        first = int(numbers[0])
        if not len(rows):
            return numbers - first
        if first + offset == 1:  # The offset makes the first image frame 1, so it applies to images too.
            return numbers - first
        if first > 0 or insist:
            return numbers - 1
        if rows[-1] >= numbers[-1] or stated_length == numbers[-1] + 1:  # The rows count from 1.
            return numbers
        raise MmltError(
            f'{self._folder} starts at {self._names[0]} and the rows at frame {rows[0] + 1 - offset}, so it '
            f'is unclear which image is frame 1. If it is {self._names[0]}, pass --image-order natural. If '
            "the rows have the images' own numbers, as CVAT writes them, pass --frame-offset 1."
        )

    def _refuse_unless_places(self, rows: np.ndarray, gaps: np.ndarray) -> None:
        """Rows that run through the gaps in the numbers surely count places only if they end on the last."""
        if rows[-1] != len(self._names) - 1:
            raise MmltError(
                f'{self._folder}: the numbers have a gap after {self._names[int((gaps > 1).argmax())]}, so '
                'it is unclear which image each later row means. If the rows have the numbers in the names, '
                'pass --image-order number. If they count the images that are there, pass --image-order '
                'natural.'
            )

    def _refuse_two_orders(self) -> None:
        for place, (natural, text) in enumerate(zip(self._names, sorted(self._names), strict=True), 1):
            if natural != text:
                raise MmltError(
                    f'{self._folder}: frame {place} is {text} if the images were sorted as text, as CVAT '
                    f'does by default, and {natural} if they were sorted naturally. Pass --image-order text '
                    'or --image-order natural, or export the task as "CVAT for video".'
                )

    def _refuse_twins(self, place: int) -> None:
        raise MmltError(
            f'{self._folder}: {self._names[place]} and {self._names[place + 1]} are the same frame. Remove '
            'one, or set imDir and imExt in seqinfo.ini.'
        )


def _numbers_in(stems: list[str]) -> np.ndarray | None:
    """(N,) numbers of names that differ in nothing but their last number."""
    parts = [match.groups() for stem in stems if (match := _LAST_NUMBER.fullmatch(stem))]
    if len(parts) < len(stems) or len({(before, after) for before, _, after in parts}) > 1:
        return None
    numbers = [int(number) for _, number, _ in parts]
    return np.array(numbers, np.int64) if max(numbers) < 2**63 else None
