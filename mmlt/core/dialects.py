"""What the columns after the box mean in each family of annotation files, and how each is scored."""

from dataclasses import dataclass, replace

import numpy as np

from mmlt.core.errors import MmltError


@dataclass(frozen=True)
class Dialect:
    """The rules of one benchmark or tool. A category is the number in column 8.

    Attributes:
        name: What ``--dialect`` calls it.
        classes: Names of the categories 1, 2, ... that are trained on.
        categories: The valid categories; None if column 8 holds something else.
        has_visibility: Whether column 9 is the visible fraction of the box.
        people: Categories whose pixels augmentation treats as foreground; None for all.
        distractors: Categories on which a prediction is forgiven.
        regions: Categories that mark areas in which nothing is scored.
        unscored: Classes that the benchmark annotates and leaves out of its scores.
    """

    name: str
    classes: tuple[str, ...] = ('pedestrian',)
    categories: range | None = None
    has_visibility: bool = False
    people: tuple[int, ...] | None = None
    distractors: tuple[int, ...] = ()
    regions: tuple[int, ...] = ()
    unscored: tuple[str, ...] = ()

    def is_person(self, categories: np.ndarray) -> np.ndarray:
        """(N,) mask of the rows that show a tracked kind of object, scored or not."""
        return np.ones(len(categories), bool) if self.people is None else np.isin(categories, self.people)


_MOT17 = Dialect(
    'mot17', categories=range(1, 14), has_visibility=True, people=(1, 2, 7), distractors=(2, 7, 8, 12)
)
_VISDRONE = Dialect(
    'visdrone',
    classes=tuple('pedestrian people bicycle car van truck tricycle awning-tricycle bus motor'.split()),  # noqa: SIM905
    categories=range(12),
    people=tuple(range(1, 11)),
    regions=(0, 11),
    unscored=('people', 'bicycle', 'tricycle', 'awning-tricycle', 'motor'),
)
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect('mot15'),
        replace(_MOT17, name='mot16'),
        _MOT17,
        replace(_MOT17, name='mot20', distractors=(2, 6, 7, 8, 12)),
        Dialect('dancetrack'),
        Dialect('sportsmot'),
        Dialect('cvat', classes=(), has_visibility=True),  # Each export lists its own classes.
        _VISDRONE,
    )
}


def dialect_named(name: str) -> Dialect:
    """Look a dialect up, in any letter case."""
    if name.lower() not in DIALECTS:
        raise MmltError(f'There is no dialect {name!r}. Choose from {", ".join(DIALECTS)}.')
    return DIALECTS[name.lower()]
